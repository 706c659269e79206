_target_: linkprob.data.published.load
name: s50
