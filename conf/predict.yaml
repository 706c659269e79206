# predict_defaults holds the settings of linkprob/runs/config.py, which `linkprob predict --help` lists.
defaults:
  - quiet
  - predict_defaults
  - _self_
