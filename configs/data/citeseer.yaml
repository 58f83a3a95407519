name: citeseer
kind: citation
file: citeseer.npz
