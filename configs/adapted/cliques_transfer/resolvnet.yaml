# @package _global_
model:
  powers: [1] # the identity term would break transfer
