# compare_defaults holds the settings of linkprob/runs/config.py, which `linkprob compare --help` lists.
defaults:
  - quiet
  - compare_defaults
  - _self_
  - data: auto
  - protocol: auto
  - experiment: null
