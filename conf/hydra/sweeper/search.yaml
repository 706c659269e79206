# Needs the optuna extra. Searches ranges such as 'model.C=tag(log,interval(0.1,100))'.
defaults:
  - optuna

direction: maximize
n_trials: 20
n_jobs: 1
sampler:
  seed: 0
