# A length and a batch size that suit the data's size.
defaults: [default, _self_]
max_epochs: null
batch_size: null
