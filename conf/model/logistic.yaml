_target_: linkprob.completion.logistic.Logistic
C: auto
pairs_kept: auto # all or cooccurring
tolerance: 0.01
refine_steps: 0
