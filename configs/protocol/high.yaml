train: high
infer: [high, low]
