name: cora_2708
kind: citation
file: cora.npz
