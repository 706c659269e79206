_target_: linkprob.prediction.heuristics.Jaccard
