"""How inner loops are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def compiled(function: Callable[..., Any]) -> Any:
    try:
        return njit(function, cache=True, **OPTIONS)
    except RuntimeError:  # no folder can hold the machine code, as in a read-only container
        return njit(function, **OPTIONS)
