_target_: linkprob.completion.baselines.Random
