_target_: linkprob.completion.hybrid.Hybrid
queries: 30000 # for training the ranker, at most; twice as many with context
use_times: true
use_types: true
set_encoder: false # true, or its settings, adds that model as a feature

# Retrieval and features
shortlist_size: 128
head_size: 20 # the best candidates, which always outrank the entities outside the shortlist
unlinked_shortlist_size: 512 # entities with attributes and no link that are scored for each query
fusion_offset: 10.0
neighbor_count: 48 # similar links that vote
max_links_read: 2000 # for each query
walk_width: 24
step_width: 48
ease_entities: 3000
ease_penalty: 30.0
logistic_C: 5.0

# The ranker
member_count: auto # networks in the ensemble
hidden_size: 64
batch_size: 64
epochs: 6
min_steps: 200
learning_rate: 0.01
weight_decay: 0.1
