"""The worked examples of Koke et al. 2024: families of graphs, and the rate that each should show."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import aslinearoperator
from torch_geometric.data import Data

from crossres.analysis import (
    GraphPair,
    diffusion_curve,
    diffusion_distance,
    filter_distance,
    resolvent_distance,
)
from crossres.analysis.network import carry, read_layers, run
from crossres.analysis.norms import signal_norm
from crossres.datasets.synthetic import torus
from crossres.filters import Heat, Resolvent, resolvent_basis
from crossres.graph import Laplacian, coarsen
from crossres.nn.ltf_conv import LTFConv

# The position on the case's axis, and each series' value there.
Points = Iterator[tuple[float, dict[str, float]]]

CLUSTER = np.repeat(np.arange(4), 6)
STRENGTHS = 10.0 ** np.arange(2, 6.1, 0.5)


@dataclass(frozen=True)
class Case:
    """``slopes`` predicts each series' slope: of ``log(value)`` on ``log(scale)``, or on ``scale`` itself."""

    title: str
    axis: str
    measure: Callable[[int], Points]
    slopes: dict[str, float]
    log_scale: bool = True
    random: bool = True

    def position(self, scales: Sequence[float]) -> np.ndarray:
        return np.log(scales) if self.log_scale else np.asarray(scales)

    def slope(self, scales: Sequence[float], values: Sequence[float]) -> float:
        """The least-squares slope."""
        return float(np.polyfit(self.position(scales), np.log(values), 1)[0])


def graph(adjacency: np.ndarray | sp.sparray, mass: np.ndarray | None = None) -> Data:
    """The graph in which ``adjacency[i, j]`` is the weight of the edge from ``j`` to ``i``."""
    edges = sp.coo_array(adjacency, dtype=np.float64)
    return Data(
        edge_index=torch.from_numpy(np.stack([edges.col, edges.row])).long(),
        edge_weight=torch.from_numpy(edges.data),
        node_weight=None if mass is None else torch.from_numpy(mass),
        num_nodes=edges.shape[0],
    )


def clique_pair(size: int) -> GraphPair:
    """A complete graph, and the same without one edge."""
    complete = 1 - np.eye(size)
    damaged = complete.copy()
    damaged[[0, 1], [1, 0]] = 0
    return GraphPair(graph(complete), graph(damaged))


def subgraph_pair(leak: float) -> GraphPair:
    """An edge, and the same below a third node that feeds it and gets ``leak`` back."""
    whole = np.array([[0, 1, 1], [1, 0, 1], [leak, 0, 0]])
    part, full = (Laplacian.from_data(graph(adjacency), "out") for adjacency in (whole[:2, :2], whole))
    return GraphPair(part, full, np.eye(3, 2), np.eye(2, 3))


class Clusters:
    """Four random clusters of six nodes: strong edges inside them, weak ones between, uneven node weights."""

    def __init__(self, seed: int, directed: bool = False) -> None:
        self.rng, self.directed = np.random.default_rng(seed), directed
        self.mass = self.rng.uniform(0.5, 2, len(CLUSTER))
        self.weak = self.draw(0.15) * (CLUSTER[:, None] != CLUSTER)
        self.strong = self.draw_strong()

    def draw(self, density: float) -> np.ndarray:
        shape = (len(CLUSTER), len(CLUSTER))
        weights = self.rng.uniform(0.2, 1, shape) * (self.rng.random(shape) < density)
        return weights if self.directed else (weights + weights.T) / 2

    def draw_strong(self) -> np.ndarray:
        """Random edges, and a chain that keeps each cluster connected."""
        chain = np.eye(len(CLUSTER), k=1) + np.eye(len(CLUSTER), k=-1)
        return (self.draw(0.4) + 0.2 * chain) * (CLUSTER[:, None] == CLUSTER)

    def gap(self, strong: np.ndarray) -> float:
        """The first non-zero eigenvalue of the strong part's Laplacian."""
        stiffness = np.diag(strong.sum(1)) - strong
        return float(scipy.linalg.eigvalsh(stiffness, np.diag(self.mass))[CLUSTER.max() + 1])

    def fine(self, strength: float) -> Data:
        return graph(self.weak + strength * self.strong, self.mass)

    def pair(self, strength: float, degree: str = "in") -> GraphPair:
        fine = self.fine(strength)
        return GraphPair.from_coarsening(fine, coarsen(fine, CLUSTER, degree=degree))


def edge_deletion(seed: int) -> Points:
    for size in (8, 16, 32, 64, 128):
        pair = clique_pair(size)
        yield size, {"diffusion distance": diffusion_distance(pair), "resolvent": resolvent_distance(pair)}


def edge_deletion_decay(seed: int) -> Points:
    times = np.linspace(1.5, 3, 7).tolist()
    curves = [diffusion_curve(clique_pair(size), times) for size in (4, 6)]
    for t, four, six in zip(times, *curves, strict=True):
        yield t, {"4 nodes": four, "6 nodes": six}


def one_way(seed: int) -> Points:
    for leak in np.geomspace(1e-6, 1e-2, 5):
        pair = subgraph_pair(leak)
        yield (
            leak,
            {"part to whole": diffusion_distance(pair), "whole to part": diffusion_distance(pair.reversed())},
        )


def coarsening(seed: int) -> Points:
    clusters = Clusters(seed)
    for strength in STRENGTHS:
        pair = clusters.pair(strength)
        values = {"resolvent": resolvent_distance(pair), "heat": filter_distance(pair, Heat(1.0))}
        yield strength * clusters.gap(clusters.strong), values


def filters(seed: int) -> Points:
    clusters = Clusters(seed)
    for strength in STRENGTHS:
        pair = clusters.pair(strength)
        yield strength, {f"power {k}": filter_distance(pair, Resolvent(1.0, k)) for k in (0, 1, 2)}


def rewiring(seed: int) -> Points:
    clusters = Clusters(seed)
    rewired = clusters.draw_strong()
    gap = 1 / (1 / clusters.gap(clusters.strong) + 1 / clusters.gap(rewired))
    for strength in STRENGTHS:
        pair = GraphPair(clusters.fine(strength), graph(clusters.weak + strength * rewired, clusters.mass))
        operators = pair.norm(aslinearoperator(pair.commutator()))
        yield strength * gap, {"resolvent": resolvent_distance(pair), "Laplacian": operators}


def torus_refinement(seed: int) -> Points:
    for size in (12, 16, 24, 32, 48):
        fine, block = torus(2 * size), np.arange(2 * size) // 2
        summed = GraphPair.from_coarsening(fine, coarsen(fine, (size * block[:, None] + block).ravel()))
        pair = GraphPair(summed.source, torus(size), summed.forward, summed.backward)
        values = {"resolvent": resolvent_distance(pair), "heat": filter_distance(pair, Heat(1.0))}
        yield size, {**values, "heat, summed weights": filter_distance(summed, Heat(1.0))}


def directed_coarsening(seed: int) -> Points:
    clusters, member = Clusters(seed, directed=True), np.eye(CLUSTER.max() + 1)[CLUSTER]
    summed = graph(member.T @ clusters.weak @ member, clusters.mass @ member)
    for strength in STRENGTHS:
        pairs = {f"{degree}-degree": clusters.pair(strength, degree) for degree in ("in", "out")}
        pair = pairs["in-degree"]
        pairs["in-degree, summed weights"] = GraphPair(pair.source, summed, pair.forward, pair.backward)
        yield strength, {name: resolvent_distance(pair) for name, pair in pairs.items()}


def biases(seed: int) -> Points:
    clusters = Clusters(seed, directed=True)
    x = torch.from_numpy(clusters.rng.normal(size=(len(CLUSTER), 16)))
    for strength in STRENGTHS:
        inward, outward = clusters.pair(strength, "in"), clusters.pair(strength, "out")
        values = {
            "in-degree, biases": _network_error(inward, x, seed, bias=True),
            "out-degree, no biases": _network_error(outward, x, seed, bias=False),
            "out-degree, biases": _network_error(outward, x, seed, bias=True),
        }
        yield strength, values


def _network_error(pair: GraphPair, x: torch.Tensor, seed: int, bias: bool) -> float:
    """The two-way error of a random two-layer network, whether or not a theorem covers it."""
    generator, width = torch.Generator().manual_seed(seed), x.shape[1]
    convs = torch.nn.ModuleList(LTFConv(width, width, resolvent_basis(), bias=bias) for _ in range(2))
    for parameter in convs.parameters():
        torch.nn.init.normal_(parameter, std=width**-0.5, generator=generator)
    layers = read_layers(convs, torch.relu)
    coarse = run(layers, pair.target, carry(pair.forward, x))
    return signal_norm(run(layers, pair.source, x) - carry(pair.backward, coarse), pair.source)


CASES = {
    "edge_deletion": Case(
        "Deleting an edge of a clique (G)",
        "nodes",
        edge_deletion,
        {"diffusion distance": -1, "resolvent": -2},
        random=False,
    ),
    "edge_deletion_decay": Case(
        "Deleting an edge, over time (G)",
        "time",
        edge_deletion_decay,
        {"4 nodes": -2, "6 nodes": -4},
        log_scale=False,
        random=False,
    ),
    "one_way": Case(
        "One-way similarity (H)",
        "weight that leaks back",
        one_way,
        {"part to whole": 1, "whole to part": 0},
        random=False,
    ),
    "filters": Case(
        "Powers of the resolvent (3.6, 3.8)",
        "weight inside clusters",
        filters,
        {"power 0": 0, "power 1": -1, "power 2": -1},
    ),
    "coarsening": Case(
        "Coarsening (equation 2)", "spectral gap of the clusters", coarsening, {"resolvent": -1, "heat": -1}
    ),
    "rewiring": Case(
        "Rewiring (J.2)", "joint spectral gap of both wirings", rewiring, {"resolvent": -1, "Laplacian": 1}
    ),
    "torus": Case(
        "Torus at N and 2N (J.3)",
        "N",
        torus_refinement,
        {"resolvent": -1, "heat": -1, "heat, summed weights": 0},
        random=False,
    ),
    "directed": Case(
        "Directed coarsening (J.4)",
        "weight inside clusters",
        directed_coarsening,
        {"in-degree": -1, "out-degree": -1, "in-degree, summed weights": 0},
    ),
    "biases": Case(
        "Networks with biases (J.6)",
        "weight inside clusters",
        biases,
        {"in-degree, biases": -1, "out-degree, no biases": -1, "out-degree, biases": 0},
    ),
}
