name: fixed_split
