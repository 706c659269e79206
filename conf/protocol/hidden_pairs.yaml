name: hidden_pairs
