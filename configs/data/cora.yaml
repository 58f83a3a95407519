# Cora-ML, as in Gasteiger et al. 2019.
name: cora
kind: citation
file: cora_ml.npz
