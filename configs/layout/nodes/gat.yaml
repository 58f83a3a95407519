# @package model
dropout: 0.5
head: none
