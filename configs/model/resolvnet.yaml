name: resolvnet
architecture: ResolvNet
scale: 0.01 # c / ||L||
shift: 0.15 # -z
powers: [0, 1]
hidden_channels: 64
num_layers: 1
readout: mass
head: linear
dropout: 0.0
count_baseline: false
