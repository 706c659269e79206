_target_: linkprob.prediction.heuristics.AdamicAdar
