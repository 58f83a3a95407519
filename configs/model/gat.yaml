name: gat
architecture: GAT
heads: 8
nonlinearity: elu
hidden_channels: 64
num_layers: 2
readout: mean
head: mlp
dropout: 0.0 # of each layer's input, and of the attention coefficients
count_baseline: false
