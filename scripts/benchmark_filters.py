"""Times the filters against SciPy, PyGSP, torch-sla and cholespy, and updates a CSV file of results.

    pip install pygsp torch-sla cholespy     # optional; a missing peer is skipped
    python scripts/benchmark_filters.py --graphs mesh-10000 citeseer

Every method gets 16 float64 columns and must come within 1e-6 of the input's norm. Heat is one forward
pass. The resolvent is a forward and a backward pass: through autograd for crossres, and as two bare
solves for the peers. Each measurement runs in a process of its own, under a time limit. The citation
graphs are read from `$CROSSRES_DATA`, where `crossres run experiment=cliques` downloads them.
"""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import product
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from scipy.sparse import linalg
from scipy.special import ive

from crossres import Laplacian
from crossres.datasets.citation import load_citation
from crossres.datasets.download import data_dir

Run = Callable[[np.ndarray], np.ndarray]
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
        return cg(graph, 1e-9)(x[:, None])[:, 0]
    bound = 2 * graph.sum(axis=1).max()
    step = laplacian(graph, -bound / 2) * (-2 / bound)
    total, terms = 0 * x, (step @ x, x)
    for coefficient in heat_series(bound, 1e-9):
        total, terms = total + coefficient * terms[1], (terms[1], 2 * (step @ terms[1]) - terms[0])
    return total


def crossres(graph: sp.csr_array, kind: str, backend: str = "auto") -> Run:
    entries = graph.tocoo()
    index, weight = torch.from_numpy(np.stack(entries.coords)), torch.from_numpy(entries.data)
    operator = Laplacian(index, weight, num_nodes=graph.shape[0], backend=backend)

    def train(array: np.ndarray) -> np.ndarray:
        x = torch.from_numpy(array).requires_grad_()
        y = operator.resolvent(x)
        y.backward(x.detach())
        return y.detach().numpy()

    return train if kind == "resolvent" else lambda x: operator.heat(torch.from_numpy(x)).numpy()


def expm_multiply(graph: sp.csr_array) -> Run:
    return partial(linalg.expm_multiply, -laplacian(graph))


def pygsp(graph: sp.csr_array) -> Run:
    from pygsp import filters, graphs

    prepared = graphs.Graph(sp.csr_matrix(graph))
    prepared.estimate_lmax()
    heat, order = filters.Heat(prepared, scale=prepared.lmax), len(heat_series(prepared.lmax, TOL / 2))
    return partial(heat.filter, method="chebyshev", order=order)


def splu(graph: sp.csr_array) -> Run:
    matrix = laplacian(graph, 1.0).tocsc()
    return linalg.splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve


def cg(graph: sp.csr_array, tol: float = TOL) -> Run:
    matrix = laplacian(graph, 1.0)
    jacobi = sp.diags_array(1 / matrix.diagonal())
    return lambda x: np.stack([linalg.cg(matrix, column, rtol=tol, M=jacobi)[0] for column in x.T], axis=1)


def triplets(graph: sp.csr_array) -> list[torch.Tensor]:
    entries = laplacian(graph, 1.0).tocoo()
    return [torch.from_numpy(part) for part in (*entries.coords, entries.data)]


def torch_sla(graph: sp.csr_array) -> Run:
    from torch_sla import SparseTensor

    rows, cols, values = triplets(graph)
    factors = SparseTensor(values, rows.long(), cols.long(), graph.shape).lu()
    return lambda x: factors.solve(torch.from_numpy(x)).numpy()


def cholespy(graph: sp.csr_array) -> Run:
    from cholespy import CholeskySolverD, MatrixType

    solver = CholeskySolverD(graph.shape[0], *triplets(graph), MatrixType.COO)

    def solve(x: np.ndarray) -> np.ndarray:
        y = torch.empty(x.shape, dtype=torch.float64)
        solver.solve(torch.from_numpy(x), y)
        return y.numpy()

    return solve


METHODS: dict[str, dict[str, Callable[[sp.csr_array], Run]]] = {
    "heat": {
        "crossres": partial(crossres, kind="heat"),
        "expm_multiply": expm_multiply,
        "expm_extrapolated": expm_multiply,
        "pygsp": pygsp,
    },
    "resolvent": {
        "crossres": partial(crossres, kind="resolvent"),
        "crossres_factor": partial(crossres, kind="resolvent", backend="factor"),
        "splu": splu,
        "cg": cg,
        "torch_sla": torch_sla,
        "cholespy": cholespy,
    },
}
OPTIONAL = ("pygsp", "torch_sla", "cholespy")


def clock(function: Callable[[], object]) -> tuple[float, object]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def extrapolate(graph: sp.csr_array, x: np.ndarray) -> dict[str, object]:
    """``expm_multiply`` takes equal steps, so its cost is linear in the time: fit it at two short times."""
    short = 20 / graph.sum(axis=1).max()
    first, second = (clock(partial(expm_multiply(graph * t), x))[0] for t in (short, 3 * short))
    return {"status": "extrapolated", "repeat_s": first + (second - first) * (1 - short) / (2 * short)}


def measure(kind: str, method: str, graph: sp.csr_array, expected: np.ndarray, pipe: Connection) -> None:
    prepare, x = METHODS[kind][method], features(graph)
    small = adjacency("mesh-400", 1000)
    prepare(small if kind == "resolvent" else small / 1000)(features(small))  # imports and thread pools
    pipe.send("ready")
    if method == "expm_extrapolated":
        return pipe.send(extrapolate(graph, x))
    passes = 2 if kind == "resolvent" and not method.startswith("crossres") else 1
    if method == "cg" and len(x) > 50_000:  # it takes the columns one by one
        x, passes = x[:, :1], passes * COLUMNS
    built, run = clock(partial(prepare, graph))
    first, y = clock(partial(run, x))
    count = min(20, max(int(0.5 / first), first < 3 or (passes == 1 and kind == "resolvent")))
    repeat = min([clock(partial(run, x))[0] for _ in range(count)], default=first)
    error = np.linalg.norm(y[:, 0] - expected) / np.linalg.norm(x[:, 0])
    pipe.send(
        {
            "status": "ok" if error <= TOL else "inaccurate",
            "setup_s": built + max(0, first - repeat),
            "repeat_s": repeat * passes,
            "error": error,
            "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,  # Linux counts in KiB
        }
    )


def features(graph: sp.csr_array) -> np.ndarray:
    return np.random.default_rng(1).standard_normal((graph.shape[0], COLUMNS))


def measure_apart(limit: float, *arguments: object) -> dict[str, object]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["crossres.graph", "pandas", "scipy.sparse.linalg", *OPTIONAL])
    ours, theirs = context.Pipe()
    process = context.Process(target=measure, args=(*arguments, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() if ours.poll(limit) else {"status": "over the limit", "limit_s": limit}
    except EOFError:
        return {"status": "failed"}
    finally:
        process.kill()
        process.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--graphs", nargs="+", default=GRAPHS, help="mesh-N, powerlaw-N, cora_ml or citeseer")
    parser.add_argument("--heavy", nargs="+", type=int, default=[1, 1000], help="a tenth of the edges' weight")
    parser.add_argument("--filters", nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument("--methods", nargs="+", choices=sorted(set().union(*METHODS.values())))
    parser.add_argument("--limit", type=float, default=120, help="seconds for each measurement")
    parser.add_argument("--output", type=Path, default=Path("docs/results/benchmark_filters.csv"))
    args = parser.parse_args()

    key = ["filter", "graph", "heavy", "method"]
    rows = pd.read_csv(args.output).to_dict("records") if args.output.exists() else []
    for name, heavy, kind in product(args.graphs, args.heavy, args.filters):
        try:
            graph = adjacency(name, heavy)
        except FileNotFoundError as error:
            print(f"skipping {name}: {error}")
            continue
        expected = reference(kind, graph, features(graph)[:, 0].copy())
        for method in METHODS[kind]:
            missing = method in OPTIONAL and not find_spec(method)
            needless = method == ("expm_extrapolated" if heavy == 1 else "crossres_factor") or (
                method == "crossres_factor" and not name.startswith("mesh")
            )
            if missing or needless or method not in (args.methods or METHODS[kind]):
                continue
            case = dict(zip(key, (kind, name, heavy, method), strict=True)) | {"nodes": graph.shape[0]}
            rows.append(case | measure_apart(args.limit, kind, method, graph, expected))
            print(*(f"{v:.3g}" if isinstance(v, float) else v for v in rows[-1].values()), flush=True)
            table = pd.DataFrame(rows).drop_duplicates(key, keep="last")
            table.sort_values(key, kind="stable").to_csv(args.output, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
