train: low
infer: [high, low]
