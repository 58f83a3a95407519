name: ufgnet
architecture: UFGNet
hidden_channels: 64
num_layers: 2
readout: sum
head: mlp
dropout: 0.0
count_baseline: false
