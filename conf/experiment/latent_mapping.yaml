_target_: linkprob.experiments.latent_mapping.run
data: [simulation, s50, s50_undirected, facebook_ego] # all but the first are downloaded
folder: null # more networks
pattern: "*.tsv"
runs: 1000
pairs: 10 # hidden in each run
draws: 10 # of the simulation
starts: 3 # of each run's LPCM
