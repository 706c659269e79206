_target_: linkprob.data.embedded.lesmis
