# @package model
dropout: 0.5
head: none
order: 10
decoupled: true
