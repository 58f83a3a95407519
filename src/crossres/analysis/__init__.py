"""How far apart two graphs are, and how far that can move a filter or a network (Koke et al. 2024)."""

from crossres.analysis.distances import (
    diffusion_curve,
    diffusion_distance,
    diffusion_times,
    filter_distance,
    resolvent_distance,
)
from crossres.analysis.filter_bounds import (
    diffusion_bound,
    frobenius_bound,
    perturbation_bound,
    resolvent_bound,
)
from crossres.analysis.network_bounds import input_bound, network_bound, readout_bound
from crossres.analysis.norms import Estimate
from crossres.analysis.pair import GraphPair
from crossres.analysis.response import response_error
from crossres.analysis.spectrum import departure_from_normality
from crossres.analysis.verdicts import Bound, HypothesisError

__all__ = [
    "Bound",
    "Estimate",
    "GraphPair",
    "HypothesisError",
    "departure_from_normality",
    "diffusion_bound",
    "diffusion_curve",
    "diffusion_distance",
    "diffusion_times",
    "filter_distance",
    "frobenius_bound",
    "input_bound",
    "network_bound",
    "perturbation_bound",
    "readout_bound",
    "resolvent_bound",
    "resolvent_distance",
    "response_error",
]
