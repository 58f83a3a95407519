name: pushnet
architecture: PushNet
alphas: [0.05, 0.1, 0.2]
threshold: 1.0e-5
decoupled: false
hidden_channels: 64
num_layers: 2
readout: mean
head: mlp
dropout: 0.0
count_baseline: false
