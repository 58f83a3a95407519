# @package model
dropout: 0.5
head: linear # its layers end in a ReLU
