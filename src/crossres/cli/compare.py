"""How far apart two graphs are, for a filter."""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crossres.analysis import GraphPair
    from crossres.filters import Filter


def add_arguments(parser: ArgumentParser) -> None:
    graphs = parser.add_argument_group("graphs").add_argument
    graphs("fine", type=Path, help="edge list: CSV with the columns source, target and, optionally, weight")
    graphs("coarse", type=Path, nargs="?", help="a second edge list; nodes match by name, or by --clusters")
    graphs("--clusters", type=Path, metavar="CSV", help="the columns node and cluster")
    graphs("--threshold", type=float, metavar="W", help="merge the ends of edges that weigh at least W")
    graphs("--keep", type=float, metavar="SHARE", help="find clusters that leave this share of the nodes")
    graphs("--rule", choices=["flux", "sum"], help="coarse edge weights (default: flux with --keep, else sum)")
    graphs("--seed", type=int, default=0, help="for --keep and the flux rule (default: 0)")
    graphs("--node-weights", type=Path, metavar="CSV", help="the columns node and weight (default: all 1)")
    graphs("--coarse-node-weights", type=Path, metavar="CSV", help="default: carried over from the first graph")
    graphs("--directed", action="store_true", help="read a row as an edge from source to target only")
    graphs("--degree", choices=["in", "out"], default="in", help="a directed graph's Laplacian (default: in)")

    filters = parser.add_argument_group("filter").add_argument
    filters("--filter", choices=["resolvent", "heat"], help="default: heat if --time is given, else resolvent")
    filters("--shift", type=float, default=1.0, help="in (L + shift)^-power (default: 1)")
    filters("--power", type=int, help="in (L + shift)^-power (default: 1)")
    filters("--time", type=float, help="in exp(-time L) (default: 1)")

    output = parser.add_argument_group("output").add_argument
    output("--plot", type=Path, metavar="IMAGE", help="draw the diffusion curves, as .png, .pdf or .svg")
    output("--bounds", action="store_true", help="check the theorems; the default up to 400 nodes")


def main(args: Namespace) -> None:
    _check(args)
    pair = _read_pair(args)

    from crossres.reporting.compare import describe, plot_curves

    smooth = bool(args.keep or args.rule)
    for line in describe(pair, _filter(args), args.shift, bounds=args.bounds or pair.exact, smooth=smooth):
        print(line, flush=True)
    if args.plot:
        plot_curves(pair, args.plot)
        print(f"\nWrote {args.plot}")


def _check(args: Namespace) -> None:
    makers = [name for name in ("threshold", "keep") if getattr(args, name) is not None]
    if not (makers or args.coarse or args.clusters):
        raise ValueError("give a second edge list, --clusters, --threshold or --keep to compare with")
    if len(makers) > 1:
        raise ValueError("give --threshold or --keep, and not both")
    if makers and (args.coarse or args.clusters):
        raise ValueError(f"--{makers[0]} makes the second graph, so it goes with no other edge list or --clusters")
    if args.keep is not None and not 0 < args.keep <= 1:
        raise ValueError(f"--keep is the share of nodes to keep, above 0 and at most 1, got {args.keep}")
    if args.rule and args.coarse:
        raise ValueError("--rule weighs the edges of the second graph, so it goes with no other edge list")
    if args.coarse_node_weights and not args.coarse:
        raise ValueError("--coarse-node-weights needs a second edge list")
    if args.time is not None and args.filter == "resolvent":
        raise ValueError("--time belongs to the heat filter")
    if args.power is not None and _is_heat(args):
        raise ValueError("--power belongs to the resolvent filter")
    for name in ("threshold", "shift", "power", "time"):
        value = getattr(args, name)
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"--{name} must be positive and finite, got {value}")
    if args.plot and args.plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"--plot must end in .png, .pdf or .svg, got {args.plot}")


def _is_heat(args: Namespace) -> bool:
    return args.filter == "heat" or args.time is not None


def _filter(args: Namespace) -> "Filter":
    from crossres.filters import Heat, Resolvent

    return Heat(args.time or 1.0) if _is_heat(args) else Resolvent(args.shift, args.power or 1)


def _read_pair(args: Namespace) -> "GraphPair":
    from crossres.datasets.edge_lists import read_clusters
    from crossres.datasets.graph_pairs import NamedGraph, collapse, collapse_clusters, match_names

    fine = NamedGraph.read(args.fine, args.node_weights, args.directed)
    coarse = args.coarse and NamedGraph.read(args.coarse, args.coarse_node_weights, args.directed)
    options = {"rule": args.rule, "seed": args.seed, "degree": args.degree}
    if args.clusters:
        return collapse_clusters(fine, read_clusters(args.clusters), coarse, **options)
    if coarse:
        return match_names(fine, coarse, args.degree)
    return collapse(fine, keep=args.keep, threshold=args.threshold, **options)
