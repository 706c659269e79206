_target_: linkprob.experiments.link_completion.run
models: [random, popular, counting, nearest_neighbor, cgraph, naive_bayes, logistic, bayes_net, ebs]
folder: null # link sets to run after SimLink
pattern: "*.txt"
max_queries: 1000
