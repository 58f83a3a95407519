"""The networks that Laplace-transform filters are compared with."""

from crossres.nn.baselines.attention import GAT, GATv2
from crossres.nn.baselines.bernnet import BernNet
from crossres.nn.baselines.lanczos import LanczosNet
from crossres.nn.baselines.local import ARMA, GCN, GIN, SAGE, ChebNet
from crossres.nn.baselines.on_shapes import GCNSurface, SAGESurface
from crossres.nn.baselines.pushnet import PushNet
from crossres.nn.baselines.sag import SAG
from crossres.nn.baselines.ufgnet import UFGNet

__all__ = [
    "ARMA",
    "GAT",
    "GCN",
    "GIN",
    "SAG",
    "SAGE",
    "BernNet",
    "ChebNet",
    "GATv2",
    "GCNSurface",
    "LanczosNet",
    "PushNet",
    "SAGESurface",
    "UFGNet",
]
