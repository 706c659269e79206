_target_: linkprob.data.published.load
name: football
