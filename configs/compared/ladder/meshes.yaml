# @package _global_
# A mesh has no features but its positions, so only these models can learn from it.
hydra:
  sweeper:
    params:
      model: ltf_surface,gcn_surface,sage_surface
