_target_: linkprob.data.simulate.teams
links: 2000
entities: 600
mean_size: 3.5
seed: 0
