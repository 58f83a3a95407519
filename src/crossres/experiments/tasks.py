"""The config group ``data``, loaded once in each process."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from crossres.datasets.cache import cached
from crossres.datasets.molecule_files import READER_REVISION, read_molecules
from crossres.datasets.molecules import Molecules
from crossres.datasets.qm7 import load_qm7
from crossres.datasets.task import Task
from crossres.datasets.user_graphs import graph_task
from crossres.experiments.job import Config
from crossres.nn.network import check_choice
from crossres.nn.pyg_module import locate
from crossres.store import digest


def load_task(data: Config) -> Task:
    if data.get("kind") not in LOADERS:
        raise ValueError(f"{data.get('name')} has no two resolutions; choose data from {', '.join(LOADERS)}")
    return _load(json.dumps(data), _path(data).stat().st_mtime_ns if data["kind"] == "molecules" else 0)


@lru_cache(maxsize=2)
def _load(text: str, modified: int) -> Task:
    data = json.loads(text)
    return LOADERS[data["kind"]](data)


def _path(data: Config) -> Path:
    return Path(str(data["path"])).expanduser()


def _demo(data: Config) -> Task:
    bundled = Path(str(files("crossres.datasets") / "demo_molecules.extxyz.gz"))
    return _from_file(bundled, "energy", data["name"], "kcal/mol")


def _molecules(data: Config) -> Task:
    path, target = _path(data), str(data["target"])
    return _from_file(path, target, str(data["name"] or f"{path.stem}:{target}"), str(data["unit"]))


def _graphs(data: Config) -> Task:
    check_choice("data.task", data["task"], ["regression", "classification"])
    name, classify = str(data["name"] or data["source"]), data["task"] == "classification"
    return graph_task(name, str(data["unit"]), locate(data["source"])(), classify)


def _from_file(path: Path, target: str, name: str, unit: str) -> Task:
    def read() -> dict[str, np.ndarray]:
        file = read_molecules(path, [target])
        return asdict(file.molecules) | {"targets": file.targets[:, 0]}

    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    arrays = cached(f"molecules-{digest([content, path.suffixes, target, READER_REVISION])}", read)
    targets = arrays.pop("targets")
    return Molecules(**arrays).task(name, unit, targets)


LOADERS: dict[str, Callable[[Config], Task]] = {  # by `data.kind`
    "qm7": lambda data: load_qm7(),
    "demo": _demo,
    "molecules": _molecules,
    "graphs": _graphs,
}
