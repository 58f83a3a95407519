name: citeseer
file: citeseer.npz
