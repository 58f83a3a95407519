"""Layers and models."""

from crossres.nn.filter_conv import FilterConv
from crossres.nn.graphs import Graphs
from crossres.nn.ltf import LTFExp, LTFNetwork, LTFRes
from crossres.nn.ltf_conv import LTFConv
from crossres.nn.network import Network
from crossres.nn.radius_graph import RadiusGraph

__all__ = ["FilterConv", "Graphs", "LTFConv", "LTFExp", "LTFNetwork", "LTFRes", "Network", "RadiusGraph"]
