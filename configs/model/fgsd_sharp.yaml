# FGSD on the bond operator of LTF-Sharp.
defaults: [fgsd, _self_]
operator: sharp
