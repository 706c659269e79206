_target_: linkprob.data.embedded.simulation
nodes: 60
mean_degree: null
directed: false
seed: 0
