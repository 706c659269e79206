# A file if data.path is set. Otherwise lesmis for a network model, and teams for a link-set model.
_target_: null
