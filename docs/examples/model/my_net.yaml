name: my_net
_target_: my_net.MyNet
hidden_channels: 32
