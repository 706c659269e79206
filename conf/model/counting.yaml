_target_: linkprob.completion.cooccurrence.Counting
