name: cora_2708
file: cora.npz
