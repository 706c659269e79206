_target_: linkprob.completion.history.History
column: auto
