_target_: linkprob.completion.set_encoder.SetEncoder
dim: 256
layers: 2
dropout: 0.3
trainer: null # see the trainer.* settings
