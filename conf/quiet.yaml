# @package _global_
# linkprob makes its own directories and output, so Hydra makes none.
defaults:
  - override /hydra/job_logging: none

hydra:
  output_subdir: null
  run:
    dir: .
  job:
    chdir: false
  hydra_logging:
    root:
      level: WARNING
    loggers:
      optuna.storages: # importing Optuna resets the level of its top logger, so these are set one below
        level: WARNING
      optuna.study:
        level: WARNING
