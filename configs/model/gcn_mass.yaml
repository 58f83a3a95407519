# A control: GCN with the read-out of the LTF models.
defaults: [gcn, _self_]
readout: mass
