_target_: linkprob.completion.naive_bayes.NaiveBayes
smoothing: frequency # or laplace
strength: auto # pseudo-links
refine_steps: 0
