"""Lightning's logger for seeds that train together."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from pytorch_lightning.loggers import Logger


class StackLogger(Logger):
    """Hands ``seed_<n>/<key>`` on as ``log(n, step, {key: value})``. A step is an epoch, and comes once."""

    def __init__(self, log: Callable[[int, int, Mapping[str, float]], None]) -> None:
        super().__init__()
        self._log = log

    @property
    def name(self) -> str:
        return "crossres"

    @property
    def version(self) -> int:
        return 0

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """A run's config comes from its job."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        seeds: dict[int, dict[str, float]] = defaultdict(dict)
        for key, value in metrics.items():
            if match := re.fullmatch(r"seed_(\d+)/(.+)", key):
                seeds[int(match[1])][match[2]] = value
        for seed, values in seeds.items():
            self._log(seed, step or 0, values)
