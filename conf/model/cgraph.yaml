_target_: linkprob.completion.cgraph.CGraph
half_life: null # in the times' unit (days for dates), or auto
type_weights: null # such as {article: 2, talk: 0.5}, or auto
