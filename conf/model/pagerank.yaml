_target_: linkprob.prediction.diffusion.PageRank
damping: 0.85
