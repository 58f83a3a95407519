# A control: the identity term, which breaks transfer (Corollary 3.6).
defaults: [ltf_res, _self_]
powers: [0, 1, 2]
