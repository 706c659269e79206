_target_: linkprob.data.published.load
name: belgian_retail
