_target_: linkprob.completion.bayes_net.BayesNet
max_parents: 3
candidates: 8
penalty: 1.0 # times BIC's
passes: 4
strength: auto # pseudo-links
