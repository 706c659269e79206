_target_: linkprob.completion.ease.Ease
penalty: auto
