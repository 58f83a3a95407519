# @package _global_
# For a mixture of levels: molecules that list their hydrogens get layers of their own.
defaults: [ltf_sharp_beads, _self_]
model:
  name: ltf_sharp_mixture
  architecture: SharpMixture
