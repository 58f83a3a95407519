"""Graph networks that still work when a graph's resolution changes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossres import analysis, filters, nn
    from crossres.fgsd import FGSD, spectral_distance
    from crossres.graph import Laplacian, coarsen, from_mesh
    from crossres.training.prediction import predict

__version__ = "0.1.0"
__all__ = ["FGSD", "Laplacian", "analysis", "coarsen", "filters", "from_mesh", "nn", "predict", "spectral_distance"]

# Names load on first use, so that the command line starts without torch.
_HOMES = {
    "FGSD": "fgsd",
    "spectral_distance": "fgsd",
    "Laplacian": "graph",
    "coarsen": "graph",
    "from_mesh": "graph",
    "predict": "training.prediction",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"crossres.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"crossres.{name}")
    raise AttributeError(f"module 'crossres' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
