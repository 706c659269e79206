# train_defaults holds the settings of linkprob/runs/config.py, which `linkprob train --help` lists.
defaults:
  - quiet
  - train_defaults
  - _self_
  - model: lpcm
  - data: auto
  - protocol: auto
  - experiment: null
