_target_: linkprob.completion.ebs.EBS
max_size: 6
rank_by: ratio # or count
