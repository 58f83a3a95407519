"""The family of graph spectral distances of Verma and Zhang 2017, and graph features made from them."""

from typing import TYPE_CHECKING, Any

from crossres.fgsd.bounds import concentration_bound, perturbation_bound
from crossres.fgsd.distance import recover_graph, spectral_distance, spectral_embedding
from crossres.fgsd.functions import Polyharmonic
from crossres.fgsd.histogram import distance_histograms

if TYPE_CHECKING:
    from crossres.fgsd.transformer import FGSD

__all__ = [
    "FGSD",
    "Polyharmonic",
    "concentration_bound",
    "distance_histograms",
    "perturbation_bound",
    "recover_graph",
    "spectral_distance",
    "spectral_embedding",
]


def __getattr__(name: str) -> Any:
    if name == "FGSD":  # the only name that needs scikit-learn
        from crossres.fgsd.transformer import FGSD

        return FGSD
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
