name: ltf_exp
architecture: LTFExp
times: [1.0, 2.0]
hidden_channels: 64
num_layers: 2
readout: mass
head: mlp
dropout: 0.0
count_baseline: false
