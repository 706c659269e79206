_target_: linkprob.prediction.gcn.GCN
dim: auto # 256, or less above 25,000 nodes
layers: 2 # of message passing
dropout: 0.2
trainer: null # see the trainer.* settings
