defaults: [high, _self_]
train: low
