name: gcn
architecture: GCN
hidden_channels: 64
num_layers: 2
readout: mean
head: mlp
dropout: 0.0
count_baseline: false
