_target_: linkprob.prediction.stack.Stack
missing_share: 0.1 # of the true links, assumed absent from the data
folds: auto
forecast: auto # true for future contacts, false for randomly missing links
# Features
dim: 6 # of the LPCM
clusters: 4 # of the LPCM
walk_steps: auto # or 8, 12, ..., 24, or 0 for no exact walks
sketch_size: 48
spectral_rank: auto # or 4, 8, ..., 256, or 0 for none
component_count: 256 # of the node features
# The ranker
member_count: 4
hidden_size: 64
batch_size: 512
epochs: 8 # within min_steps and max_steps
min_steps: 300
max_steps: 4000
learning_rate: 0.008
weight_decay: 0.3
# missing_links
score_noise: 0.3 # the assumed standard deviation of a score's error
max_scanned_pairs: 1000000 # above this, only a shortlist is scored
shortlist_size: 100000 # pairs from each length of random walk
search_walks: auto # random walks of each length
