_target_: linkprob.completion.baselines.Popular
