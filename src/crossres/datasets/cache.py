"""Derived data, kept under ``$CROSSRES_CACHE``."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from crossres.store import atomic, intact


def cached(key: str, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The arrays stored under ``key``; computed anew if they are absent or damaged."""
    path = Path(os.environ.get("CROSSRES_CACHE") or user_cache_path("crossres")).expanduser() / f"{key}.npz"
    if intact(path):
        with np.load(path) as arrays:
            return dict(arrays)
    computed = compute()
    # A cache that is full or read-only only costs time.
    with suppress(OSError), atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **computed)
    return computed
