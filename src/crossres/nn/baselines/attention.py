"""Graph attention."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crossres.nn.baselines.local import LocalNetwork
from crossres.nn.checks import check_choice, check_count
from crossres.nn.filter_conv import NodeLinear
from crossres.nn.graphs import Graphs, degree, identity
from crossres.nn.network import Network
from crossres.nn.operators import Operators, bank
from crossres.nn.pairs import SLOPE, lane_product, pair_scores
from crossres.nn.sparse import SparseMatrix, dropout


def _mask(edges: Tensor) -> Tensor:
    """What to add to scores so that a softmax sees only the edges."""
    return (edges.sign() - 1) * 1e30


class GATConv(nn.Module):
    """PyG's ``GATConv``, heads concatenated: scores ``leaky_relu(a . W x_j + c . W x_i)``."""

    def __init__(self, in_channels: int, out_channels: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout  # of the attention coefficients
        self.lin = NodeLinear(in_channels, out_channels, bias=False)
        self.source = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, out_channels // heads)))
        self.target = nn.Parameter(nn.init.xavier_uniform_(torch.empty_like(self.source)))
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Tensor, operators: Any) -> Tensor:
        """The operators are the edges, loops included, and the identity."""
        x, eye = self.lin(x), torch.eye(len(self.source), device=self.source.device).unsqueeze(1)
        by_head = torch.cat([eye * vectors.unsqueeze(-1) for vectors in (self.source, self.target)], -1).flatten(0, 1)
        source, target = (x @ by_head).chunk(2, -1)
        parts = x.unflatten(-1, self.source.shape), source, target, self.dropout if self.training else 0
        out = _dense(*parts, operators[..., 0, :]) if isinstance(operators, Tensor) else _sparse(*parts, *operators)
        return out.flatten(-2) + self.bias


def _dense(x: Tensor, source: Tensor, target: Tensor, rate: float, edges: Tensor) -> Tensor:
    """Graphs and heads go to the last axes, since loops over a few nodes or channels vectorise badly."""
    x = x.permute(1, 3, 2, 0).contiguous()
    source, target, mask = (values.permute(1, 2, 0).contiguous() for values in (source, target, _mask(edges)))
    shares = F.leaky_relu_((target.unsqueeze(1) + source).add_(mask.unsqueeze(2)), SLOPE).softmax(1)
    return lane_product(dropout(shares, rate).flatten(2), x.flatten(2)).view_as(x).permute(3, 0, 2, 1)


def _sparse(x: Tensor, source: Tensor, target: Tensor, rate: float, edges: SparseMatrix, own: SparseMatrix) -> Tensor:
    of_target, of_source, _ = edges.incidence
    scores = F.leaky_relu(of_target(own(target)) + of_source(source), SLOPE)
    return _attend(scores, of_source(x.mT.flatten(1)), edges, rate).mT


def _attend(scores: Tensor, messages: Tensor, edges: SparseMatrix, rate: float = 0) -> Tensor:
    """Each node's mean of its edges' messages, under the softmax of their scores. Every node must have an edge.

    From ``(E, heads)`` and ``(E, channels * heads)`` to ``(n, channels, heads)``.
    """
    (of_target, _, summed), heads = edges.incidence, scores.shape[1]
    highest = F.embedding_bag(summed.entries.columns, scores.detach(), summed.entries.starts, mode="max")
    shares = (scores - of_target(highest)).exp()
    weighted = dropout(shares, rate).unsqueeze(1) * messages.unflatten(1, (-1, heads))
    return summed(weighted.flatten(1)).unflatten(1, (-1, heads)) / summed(shares).unsqueeze(1)


class GAT(LocalNetwork):
    """Velickovic et al. 2018. It ignores edge weights. The heads share the width; an output layer has one.

    As in the paper, ``dropout`` also acts on the attention coefficients.

    Args:
        nonlinearity: After each graph layer: ``"elu"``, the paper's, or ``"relu"``, as in the other networks.
    """

    def __init__(self, heads: int = 8, nonlinearity: str = "relu", **network: Any) -> None:
        check_count("heads", heads)
        check_choice("nonlinearity", nonlinearity, ["elu", "relu"])
        self.heads, self.nonlinearity = heads, nonlinearity
        super().__init__(**network)
        if self.hidden_channels % heads:
            raise ValueError(f"hidden_channels ({self.hidden_channels}) must be a multiple of heads ({heads})")

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        return GATConv(in_channels, out_channels, 1 if depth == self.output_depth else self.heads, self.dropout)

    def activate(self, x: Tensor) -> Tensor:
        return F.elu(x) if self.nonlinearity == "elu" else super().activate(x)

    def operators(self, graphs: Graphs) -> Operators:
        loops = identity(graphs.adjacency)
        return bank(graphs.adjacency + loops, loops)


class GATv2Conv(nn.Module):
    """PyG's ``GATv2Conv`` with ``edge_dim=1``: scores ``a . leaky_relu(W x_j + V x_i + u w_ij)``."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.source, self.target = NodeLinear(in_channels, out_channels), NodeLinear(in_channels, out_channels)
        self.edge = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, out_channels))[0])
        self.attention = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, out_channels))[0])
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Tensor, operators: Any) -> Tensor:
        source, target = self.source(x), self.target(x)
        if isinstance(operators, Tensor):
            weights = operators.squeeze(-2)
            scores = pair_scores(target, source, weights, self.edge, self.attention)
            return ((scores + _mask(weights)).softmax(-1) @ source).add_(self.bias)
        (edges,) = operators
        of_target, of_source, _ = edges.incidence
        messages = of_source(source)
        summed = (of_target(target) + messages).addr_(edges.values, self.edge)
        scores = F.leaky_relu_(summed, SLOPE) @ self.attention.unsqueeze(-1)
        return _attend(scores, messages, edges).squeeze(-1) + self.bias


class GATv2(Network):
    """Brody et al. 2022, with one head. Edge weights enter the scores only; a loop gets its node's mean weight."""

    def layer(self, depth: int, in_channels: int, out_channels: int) -> nn.Module:
        return GATv2Conv(in_channels, out_channels)

    def operators(self, graphs: Graphs) -> Operators:
        adjacency = graphs.adjacency
        loops = degree(adjacency) / degree(adjacency.sign()).clamp(min=1)
        return bank(adjacency + identity(adjacency) * loops.clamp(min=1e-12).unsqueeze(-1))  # a zero would mean no loop
