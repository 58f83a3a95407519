"""One-hop baselines on the inputs of LTF-Surface."""

from crossres.nn.baselines.local import GCN, SAGE
from crossres.nn.shape_network import ShapeNetwork


class GCNSurface(ShapeNetwork, GCN):
    """GCN's layers."""


class SAGESurface(ShapeNetwork, SAGE):
    """GraphSAGE's layers."""
