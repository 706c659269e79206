_target_: linkprob.prediction.lpcm.LPCM
dim: auto # by held-out loss; or bic, or a number
clusters: auto # or a number
max_clusters: 12
degree_effects: auto # false, true, sociality, sender, receiver or sender_receiver
covariates: auto # or a list such as [age, "same:class"]
likelihood: bernoulli # poisson takes edge weights as counts
objective: sampled # or paper
starts: auto
learning_rate: 0.2
tolerance: 0.001
max_steps: 2000
missing_share: 0.1 # of the true links; for the probabilities of missing links
membership_covariates: auto # the columns of covariates, or a list; [] for none
kl_weight: auto # or a number; below 1 tempers the posterior
