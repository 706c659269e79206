_target_: linkprob.prediction.heuristics.CommonNeighbors
