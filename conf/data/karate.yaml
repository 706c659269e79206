_target_: linkprob.data.embedded.karate
