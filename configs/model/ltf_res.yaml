name: ltf_res
architecture: LTFRes
shift: 1.0
powers: [1, 2]
hidden_channels: 64
num_layers: 2
readout: mass
head: mlp
dropout: 0.0
count_baseline: false
