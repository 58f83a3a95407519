"""Time the filters beside SciPy, PyGSP, torch-sla and cholespy. A peer that is not installed is skipped.

Every method gets 16 float64 columns and must come within 1e-6 of the input's norm. Heat is one forward pass.
The resolvent is a forward and a backward pass through autograd, as in a training loop.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from measuring import RESULTS, Row, apart, clock, record
from scipy.sparse import linalg
from scipy.special import ive
from torch import Tensor

from crossres import Laplacian
from crossres.datasets.citation import load_citation
from crossres.datasets.download import data_dir

Run = Callable[[Tensor], Tensor]
TOL, COLUMNS = 1e-6, 16
GRAPHS = [f"mesh-{10**k}" for k in (3, 4, 5, 6)] + ["cora_ml", "citeseer"]
GRAPHS += [f"powerlaw-{size}" for size in (1000, 10_000, 200_000, 1_000_000)]


def adjacency(name: str, heavy: float) -> sp.csr_array:
    """A triangle mesh, a Chung-Lu graph of exponent 3, or a citation graph; a tenth of the edges heavy."""
    rng, (family, _, count) = np.random.default_rng(0), name.partition("-")
    if family == "mesh":
        grid = np.arange(round(int(count) ** 0.5) ** 2).reshape(round(int(count) ** 0.5), -1)
        pairs = (grid[1:], grid[:-1]), (grid[:, 1:], grid[:, :-1]), (grid[1:, 1:], grid[:-1, :-1])
        edges = np.hstack([np.stack([a.ravel(), b.ravel()]) for a, b in pairs])
    elif family == "powerlaw":
        chance = rng.permutation(np.arange(1, int(count) + 1) ** -0.5)
        edges = rng.choice(int(count), (2, 4 * int(count)), p=chance / chance.sum())
    else:
        load_citation(f"{name}.npz")  # downloads it; the benchmark takes all components
        with np.load(data_dir() / f"{name}.npz") as file:
            prefix = "adj_" if "adj_indices" in file else "adj_matrix."
            columns, counts = file[f"{prefix}indices"], np.diff(file[f"{prefix}indptr"])
        edges = np.stack([np.repeat(np.arange(len(counts)), counts), columns])
    ends = np.sort(edges[:, edges[0] != edges[1]], axis=0).astype(np.int32)
    upper = sp.csr_array((np.ones(ends.shape[1]), ends), shape=(ends.max() + 1,) * 2)
    upper.data = np.where(rng.random(upper.nnz) < 0.1, heavy, 1.0)
    return upper + upper.T


def laplacian(graph: sp.csr_array, shift: float = 0.0) -> sp.csr_array:
    return sp.csr_array(sp.diags_array(graph.sum(axis=1) + shift) - graph)


def heat_series(bound: float, tol: float) -> np.ndarray:
    """The Chebyshev coefficients of ``exp(-z)`` in ``1 - 2 z / bound``, up to a tail of ``tol``."""
    terms = 2 * ive(np.arange(int(10 * bound**0.5) + 20), bound / 2)
    terms[0] /= 2
    return terms[np.cumsum(terms[::-1])[::-1] > tol]


def reference(kind: str, graph: sp.csr_array, x: np.ndarray) -> np.ndarray:
    """One column to about 1e-9, by SciPy alone."""
    if kind == "resolvent":
        return cg(graph, 1e-9)(torch.from_numpy(x)[:, None])[:, 0].numpy()
    bound = 2 * graph.sum(axis=1).max()
    step = laplacian(graph, -bound / 2) * (-2 / bound)
    total, terms = 0 * x, (step @ x, x)
    for coefficient in heat_series(bound, 1e-9):
        total, terms = total + coefficient * terms[1], (terms[1], 2 * (step @ terms[1]) - terms[0])
    return total


def crossres(graph: sp.csr_array, kind: str, backend: str = "auto") -> Run:
    entries = graph.tocoo()
    index, weight = torch.from_numpy(np.stack(entries.coords)), torch.from_numpy(entries.data)
    return getattr(Laplacian(index, weight, num_nodes=graph.shape[0], backend=backend), kind)


class Solve(torch.autograd.Function):
    """The least that makes a peer's symmetric solve differentiable."""

    @staticmethod
    def forward(ctx: Any, solve: Run, x: Tensor) -> Tensor:
        ctx.solve = solve
        return solve(x.detach())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, ctx.solve(grad)


def on_arrays(function: Callable[[np.ndarray], np.ndarray]) -> Run:
    return lambda x: torch.from_numpy(function(x.numpy()))


def expm_multiply(graph: sp.csr_array) -> Run:
    return on_arrays(partial(linalg.expm_multiply, -laplacian(graph)))


def pygsp(graph: sp.csr_array) -> Run:
    from pygsp import filters, graphs

    prepared = graphs.Graph(sp.csr_matrix(graph))
    prepared.estimate_lmax()
    heat, order = filters.Heat(prepared, scale=prepared.lmax), len(heat_series(prepared.lmax, TOL / 2))
    return on_arrays(partial(heat.filter, method="chebyshev", order=order))


def splu(graph: sp.csr_array) -> Run:
    matrix = laplacian(graph, 1.0).tocsc()
    factors = linalg.splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return partial(Solve.apply, on_arrays(factors.solve))


def cg(graph: sp.csr_array, tol: float = TOL) -> Run:
    matrix = laplacian(graph, 1.0)
    jacobi = sp.diags_array(1 / matrix.diagonal())
    solve = on_arrays(lambda x: np.stack([linalg.cg(matrix, column, rtol=tol, M=jacobi)[0] for column in x.T], axis=1))
    return partial(Solve.apply, solve)


def triplets(graph: sp.csr_array) -> list[Tensor]:
    entries = laplacian(graph, 1.0).tocoo()
    return [torch.from_numpy(part) for part in (*entries.coords, entries.data)]


def torch_sla(graph: sp.csr_array) -> Run:
    from torch_sla import SparseTensor

    rows, cols, values = triplets(graph)
    factors = SparseTensor(values, rows.long(), cols.long(), graph.shape).lu()
    return partial(Solve.apply, factors.solve)


def cholespy(graph: sp.csr_array) -> Run:
    from cholespy import CholeskySolverD, MatrixType

    solver = CholeskySolverD(graph.shape[0], *triplets(graph), MatrixType.COO)

    def solve(x: Tensor) -> Tensor:
        y = torch.empty_like(x)
        solver.solve(x, y)
        return y

    return partial(Solve.apply, solve)


# Each method, and the largest mesh and power-law graph that it gets: beyond them it would take minutes.
METHODS: dict[str, dict[str, tuple[Callable[[sp.csr_array], Run], float, float]]] = {
    "heat": {
        "crossres": (partial(crossres, kind="heat"), 1e6, 2e5),
        "expm_multiply": (expm_multiply, 1e6, 2e5),
        "pygsp": (pygsp, 1e6, 2e5),
    },
    "resolvent": {
        "crossres": (partial(crossres, kind="resolvent"), 1e6, 1e6),
        "crossres_factor": (partial(crossres, kind="resolvent", backend="factor"), 1e6, 1e4),
        "splu": (splu, 1e5, 1e4),
        "cg": (cg, 1e6, 1e6),
        "torch_sla": (torch_sla, 1e5, 1e3),
        "cholespy": (cholespy, 1e6, 1e4),
    },
}
OPTIONAL = ("pygsp", "torch_sla", "cholespy")


def features(graph: sp.csr_array) -> Tensor:
    return torch.from_numpy(np.random.default_rng(1).standard_normal((graph.shape[0], COLUMNS)))


def extrapolate(graph: sp.csr_array) -> Row:
    """``expm_multiply`` takes equal steps, so its cost is linear in the time: fit it at two short times."""
    short, x = 10 / graph.sum(axis=1).max(), features(graph)
    first, second = (
        min(clock(expm_multiply(graph * t), x) for _ in range(1 + (len(x) < 1e5))) for t in (short, 3 * short)
    )
    return {"status": "extrapolated", "setup_s": 0, "repeat_s": first + (second - first) * (1 - short) / (2 * short)}


def measure(kind: str, method: str, graph: sp.csr_array, expected: np.ndarray) -> Row:
    def use(run: Run, x: Tensor) -> Tensor:
        y = run(x.detach().requires_grad_(kind == "resolvent"))
        if y.requires_grad:
            y.backward(x)
        return y.detach()

    prepare, x, small = METHODS[kind][method][0], features(graph), adjacency("mesh-400", 1000)
    use(prepare(small if kind == "resolvent" else small / 1000), features(small))  # imports and thread pools
    if method == "expm_multiply" and len(x) * graph.sum(axis=1).max() > 2e7:
        return extrapolate(graph)
    x = x[:, :1] if method == "cg" and len(x) > 50_000 else x  # it takes the columns one by one
    started = perf_counter()
    run = prepare(graph)
    built = perf_counter()
    y = use(run, x)
    first = perf_counter() - built
    count = min(50, max(int(0.5 / first), first < 3 or (kind == "resolvent" and method.startswith("crossres"))))
    repeat = min([clock(use, run, x) for _ in range(count)], default=first)
    error = np.linalg.norm(y[:, 0].numpy() - expected) / float(x[:, 0].norm())
    timings = {"setup_s": built - started + max(0, first - repeat), "repeat_s": repeat * COLUMNS / x.shape[1]}
    return {"status": "ok" if error <= TOL else "inaccurate", **timings, "error": error}


def rows(graphs: list[str], limit: float) -> Iterator[Row]:
    for name, heavy in product(graphs, (1, 1000)):
        if (name, heavy) == ("powerlaw-1000000", 1000):
            continue
        graph = adjacency(name, heavy)
        for kind, methods in METHODS.items():
            chosen = [
                method
                for method, (_, mesh, powerlaw) in methods.items()
                if graph.shape[0] <= (powerlaw if name.startswith("powerlaw") else mesh)
                and (method not in OPTIONAL or find_spec(method))
                and (method, heavy) != ("crossres_factor", 1000)
            ]
            expected = reference(kind, graph, features(graph)[:, 0].numpy().copy()) if chosen else None
            for method in chosen:
                measured = apart(measure, kind, method, graph, expected, limit=limit)
                case = {"filter": kind, "graph": name, "heavy": heavy, "method": method, "nodes": graph.shape[0]}
                yield case | (measured or {"status": "over the limit", "limit_s": limit})


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=GRAPHS, help="mesh-N, powerlaw-N, cora_ml or citeseer")
    parser.add_argument("--limit", type=float, default=60, help="seconds for each measurement")
    parser.add_argument("--output", type=Path, default=RESULTS, metavar="FOLDER")
    args = parser.parse_args()
    record("filters", ["filter", "graph", "heavy", "method"], rows(args.graphs, args.limit), args.output)


if __name__ == "__main__":
    main()
