_target_: linkprob.data.published.load
name: facebook_ego
