# Cora-ML, as in Gasteiger et al. 2019.
name: cora
file: cora_ml.npz
