name: ltf_exp
architecture: LTFExp
times: [1.0, 2.0]
time_scale: null # multiplies L; null is 1, or in a ladder chosen from the training level
hidden_channels: 64
num_layers: 2
readout: mass
head: mlp
dropout: 0.0
count_baseline: false
