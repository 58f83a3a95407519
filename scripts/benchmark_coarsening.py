"""The error and the time of coarsening to a twentieth of the nodes on one core, beside other clusterings."""

from argparse import ArgumentParser
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import clustering_peers as peers
import networkx as nx
import numpy as np
import scipy.sparse as sp
import torch
from measuring import RESULTS, Row, clock, record
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from scipy.spatial import ConvexHull, KDTree
from threadpoolctl import threadpool_limits
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_undirected

from crossres import Laplacian, coarsen, from_mesh
from crossres.analysis import GraphPair, filter_distance, response_error
from crossres.datasets.citation import load_citation
from crossres.datasets.mesh_files import read_mesh
from crossres.datasets.synthetic import torus
from crossres.filters import Heat
from crossres.graph import Coarsening

KEEP = 0.05
PARTS = ["error", "limits", "time"]
CLUSTERINGS = {
    "crossres": None,
    "Graclus": peers.graclus,
    "METIS": peers.metis,
    "PyAMG Lloyd": peers.lloyd,
    "PyAMG pairwise": peers.pairwise,
    "SciPy Voronoi": peers.voronoi,
}
TIMED = [("crossres", "flux"), ("crossres", "sum"), ("Graclus", "sum"), ("METIS", "sum")]


def undirected(edges: np.ndarray, nodes: int) -> Data:
    return Data(edge_index=to_undirected(torch.from_numpy(edges).long()), num_nodes=nodes)


def neighbours(dimension: int, nodes: int) -> Data:
    """Random points in the unit cube, each joined to its 8 nearest."""
    points = np.random.default_rng(0).random((nodes, dimension))
    nearest = KDTree(points).query(points, 9)[1][:, 1:]
    return undirected(np.stack([np.arange(nodes).repeat(8), nearest.ravel()]), nodes)


def planted(weight: float) -> Data:
    """The neighbour graph in the plane, with heavier edges inside random cells, which ``cell`` numbers."""
    graph = neighbours(2, 12_000)
    fine = Laplacian.from_data(graph)
    graph.cell = torch.from_numpy(peers.voronoi(fine.adjacency, fine.mass, round(KEEP * graph.num_nodes), seed=1))
    source, target = graph.cell[graph.edge_index]
    graph.edge_weight = torch.where(source == target, weight, 1.0).double()
    return graph


def power_law(nodes: int) -> Data:
    return undirected(np.array(nx.barabasi_albert_graph(nodes, 3, seed=0).edges).T, nodes)


def sphere(nodes: int) -> Data:
    """The mesh through random points of a sphere, which has slivers and uneven areas."""
    points = np.random.default_rng(0).normal(size=(nodes, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return from_mesh(points, ConvexHull(points).simplices)


def cora() -> Data:
    (graph,) = load_citation("cora.npz").levels["high"].graphs.pyg(np.zeros(1, np.int64))
    return Data(edge_index=graph.edge_index, num_nodes=graph.num_nodes)


SCALABLE = {"sphere": sphere, "space": partial(neighbours, 3)}


def coarsening(graph: Data, clustering: str, rule: str) -> Coarsening:
    if (find := CLUSTERINGS[clustering]) is None:
        return coarsen(graph, keep=KEEP, rule=rule)
    fine = Laplacian.from_data(graph)
    label = find(fine.adjacency, fine.mass, round(KEEP * graph.num_nodes))
    unreached = label.max() + 1 + connected_components(fine.adjacency, directed=False)[1]
    return coarsen(graph, np.where(label < 0, unreached, label), rule=rule)


def pieces(graph: Data, cluster: torch.Tensor) -> int:
    """How many connected pieces the clusters have together."""
    source, target = graph.edge_index[:, cluster[graph.edge_index[0]] == cluster[graph.edge_index[1]]].numpy()
    inside = sp.coo_array((np.ones(len(source)), (source, target)), (graph.num_nodes, graph.num_nodes))
    return connected_components(inside, directed=False)[0]


def accuracy(rna: Path | None, meshes: int, clusterings: list[str]) -> Iterator[Row]:
    graphs = {
        "plane": neighbours(2, 12_000),
        "space": neighbours(3, 12_000),
        "planted": planted(1e4),
        "Cora": cora(),
        "power law": power_law(12_000),
    }
    if rna:
        names = (rna / "train.txt").read_text().split()[:meshes]
        graphs |= {f"RNA {name}": from_mesh(*read_mesh(rna / "off" / name)) for name in names}
    for (name, graph), clustering, rule in product(graphs.items(), clusterings, ("flux", "sum")):
        merge = coarsening(graph, clustering, rule)
        mass = merge.graph.node_weight
        yield {"graph": name, "nodes": graph.num_nodes, "clustering": clustering, "rule": rule} | {
            "clusters": len(mass),
            "pieces": pieces(graph, merge.cluster),
            "mass_spread": float(mass.std() / mass.mean()),
            "error": response_error(GraphPair.from_coarsening(graph, merge)),
        }


def speed(sizes: list[int], graphs: list[str], clusterings: list[str]) -> Iterator[Row]:
    methods = [(clustering, rule) for clustering, rule in TIMED if clustering in clusterings]
    for method in methods:
        coarsening(neighbours(2, 3000), *method)  # compiles
    for name, nodes in product(graphs, sizes):
        graph = SCALABLE[name](nodes)
        for clustering, rule in methods:
            seconds = np.median([clock(coarsening, graph, clustering, rule) for _ in range(3 if nodes < 50_000 else 1)])
            yield {"graph": name, "nodes": nodes, "clustering": clustering, "rule": rule, "seconds": seconds}


def limits() -> Iterator[tuple[str, str, float, float]]:
    """The case, its series, the size or weight or seed that varies, and the value."""
    for side in (16, 32, 64, 128):
        grid, node = torus(side), torch.arange(side**2)
        clusters = {"2 x 2 blocks": {"cluster": node // side // 2 * side + node % side // 2}, "found": {"keep": KEEP}}
        for name, choice in clusters.items():
            for rule in ("flux", "sum"):
                pair = GraphPair.from_coarsening(grid, coarsen(grid, rule=rule, **choice))
                yield "torus, heat distance", f"{name}, {rule}", side, float(filter_distance(pair, Heat(1.0)))
    for nodes in (500, 2000, 8000, 32_000):
        mesh = Laplacian.from_data(sphere(nodes))
        stiffness = sp.diags_array(mesh.adjacency.sum(axis=1)) - mesh.adjacency
        values = np.sort(eigsh(stiffness, 16, sp.diags_array(mesh.mass), sigma=-1)[0])[1:]
        yield "sphere, 15 eigenvalues", "worst", nodes, np.abs(values / np.repeat([2, 6, 12], [3, 5, 7]) - 1).max()
    for weight in (1e2, 1e3, 1e4, 1e5):
        graph = planted(weight)
        flux, summed = (coarsen(graph, graph.cell, rule=rule).graph.edge_weight for rule in ("flux", "sum"))
        yield "planted, flux below sum", "mean", weight, float((1 - flux / summed).mean())
        yield "planted, flux below sum", "worst", weight, float((1 - flux / summed).max())
    for seed in range(12):
        for rule in ("flux", "sum"):
            merge = coarsen(cora(), keep=KEEP, rule=rule, seed=seed)
            yield "Cora, error by seed", rule, seed, response_error(GraphPair.from_coarsening(cora(), merge))
    batch = Batch.from_data_list([neighbours(2, 10 + size % 30) for size in range(2000)])
    yield "batch of 10 to 39 nodes", "seconds", 2000, min(clock(partial(coarsen, batch, keep=0.3)) for _ in range(3))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--clusterings", nargs="+", choices=list(CLUSTERINGS), default=list(CLUSTERINGS))
    parser.add_argument("--rna", type=Path, metavar="FOLDER", help="the RNA surfaces: off/ and train.txt")
    parser.add_argument("--meshes", type=int, default=8, help="how many of them")
    parser.add_argument("--sizes", nargs="+", type=int, default=[15_000, 100_000, 1_000_000])
    parser.add_argument("--graphs", nargs="+", choices=list(SCALABLE), default=list(SCALABLE))
    parser.add_argument("--output", type=Path, default=RESULTS, metavar="FOLDER")
    args = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    key = ["graph", "nodes", "clustering", "rule"]
    if "error" in args.parts:
        record("coarsening_error", key, accuracy(args.rna, args.meshes, args.clusterings), args.output)
    if "limits" in args.parts:
        rows = (dict(zip(["case", "series", "scale", "value"], row, strict=True)) for row in limits())
        record("coarsening_limits", ["case", "series", "scale"], rows, args.output)
    if "time" in args.parts:
        record("coarsening_time", key, speed(args.sizes, args.graphs, args.clusterings), args.output)


if __name__ == "__main__":
    main()
