# @package model
dropout: 0.5
