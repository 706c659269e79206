_target_: linkprob.data.embedded.simlink
links: 3450
seed: 0
