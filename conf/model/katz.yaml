_target_: linkprob.prediction.diffusion.Katz
damping: 0.5 # times 1 / the largest eigenvalue
