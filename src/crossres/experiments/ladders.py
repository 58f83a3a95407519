"""The config group ``data``: its ladder, loaded once in each process, and its splits."""

import hashlib
import inspect
import json
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from crossres.datasets.cache import cached
from crossres.datasets.citation import load_citation
from crossres.datasets.copies import copy_labels
from crossres.datasets.graph_set import checksum
from crossres.datasets.ladder import Ladder
from crossres.datasets.meshes import read_folder
from crossres.datasets.molecule_files import READER_REVISION, read_molecules
from crossres.datasets.molecules import Molecules
from crossres.datasets.qm7 import load_qm7
from crossres.datasets.qm9 import load_qm9
from crossres.datasets.rna import load_rna
from crossres.datasets.shapes import generated_shapes
from crossres.datasets.splits import Split, joined
from crossres.datasets.tu import load_tu, read_tu
from crossres.datasets.user_ladder import graph_ladder
from crossres.experiments.job import Config, without
from crossres.nn.checks import check_choice, check_count
from crossres.nn.user_code import locate
from crossres.store import digest

SPLIT = ("test_size", "val_size", "train_size", "split_seed", "folds")
KEYS = {  # by `data.kind`, those beside `name`, `kind` and the split's
    "qm7": (),
    "demo": (),
    "qm9": ("target",),
    "molecules": ("path", "target", "unit", "group"),
    "graphs": ("source", "task", "predict", "unit", "group"),
    "meshes": ("path", "task", "unit"),
    "rna": (),
    "shapes": (),
    "tu": ("path",),
    "citation": ("file",),
}


def load_ladder(data: Config) -> Ladder:
    kind = data.get("kind")
    if kind not in KEYS:
        raise ValueError(f"data.kind is {kind!r}; choose data from {', '.join(KEYS)}")
    if kind != "graphs" and (unknown := further_keys(data)):
        known = ", ".join(["name", *KEYS[kind], *SPLIT])
        raise ValueError(f"there is no setting data.{next(iter(unknown))} for {kind} data; choose from {known}")
    if data.get("path") and not _path(data).exists():
        raise FileNotFoundError(f"data.path is {_path(data)}, but there is no such file or folder")
    return _load(json.dumps(without(data, SPLIT)), _path(data).stat().st_mtime_ns if data.get("path") else 0)


def further_keys(data: Config) -> Config:
    """Those that go to the function ``data.source``."""
    return without(data, ["name", "kind", *SPLIT, *KEYS[data["kind"]]])


def splits_of(ladder: Ladder, data: Config) -> tuple[list[Split], Config]:
    """One split, or one for each fold; and the settings that determine them."""
    own, folds = ladder.split, data.get("folds")
    if own and own.val_size:
        keys = []
    else:
        keys = ["val_size", "split_seed", *([] if own else ["test_size" if folds is None else "folds"])]
        if missing := [key for key in keys if key not in data]:
            raise ValueError(f"the config of {ladder.name} needs {', '.join(missing)}, as in configs/data/qm7.yaml")
        check_count("data.split_seed", data["split_seed"], least=0)
    if own and not own.val_size:
        known = np.random.default_rng(data["split_seed"]).permutation(own.known)
        splits = [Split.around(known, own.test, data["val_size"], ladder.groups)]
    elif own:
        splits = [own]
    elif folds is None:
        splits = [Split.draw(ladder.num_items, data["test_size"], data["val_size"], data["split_seed"], ladder.groups)]
    else:
        check_count("data.folds", folds, least=2)
        one_each = ladder.classes and len(ladder.original.item) == ladder.num_items
        classes = ladder.original.targets.numpy() if one_each else None
        splits = Split.folds(ladder.num_items, folds, data["val_size"], data["split_seed"], ladder.groups, classes)
    if "train_size" in data and not (own and own.val_size):
        keys.append("train_size")
        splits = splits if data["train_size"] is None else [split.limited(data["train_size"]) for split in splits]
    settings = {f"data.{key}": data[key] for key in keys}
    if own:
        settings["data.split"] = checksum(own.known, own.test, np.array(own.val_size))
    if ladder.groups is not None:
        settings["data.groups"] = checksum(ladder.groups)
    return splits, settings


@lru_cache(maxsize=2)
def _load(text: str, modified: int) -> Ladder:
    data = json.loads(text)
    ladder = LOADERS[data["kind"]](data)
    return replace(ladder, name=str(data.get("name") or ladder.name))


def _path(data: Config) -> Path:
    return Path(str(data["path"])).expanduser()


def _demo(data: Config) -> Ladder:
    bundled = Path(str(files("crossres.datasets") / "demo_molecules.extxyz.gz"))
    return _from_file(bundled, ["energy"], None, "kcal/mol")


def _molecules(data: Config) -> Ladder:
    targets = [str(name) for name in (data["target"] if isinstance(data["target"], list) else [data["target"]])]
    if not targets or len(set(targets)) < len(targets):
        raise ValueError(f"data.target must name a property, or several different ones, not {data['target']!r}")
    return _from_file(_path(data), targets, data.get("group"), str(data["unit"]))


def _from_file(path: Path, targets: list[str], group: str | None, unit: str) -> Ladder:
    def read() -> dict[str, np.ndarray]:
        file = read_molecules(path, targets, group and str(group))
        return asdict(file.molecules) | without(vars(file), ["molecules"]) | {"copies": copy_labels(file.molecules)}

    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    arrays = cached(f"molecules-{digest([content, path.suffixes, targets, group, READER_REVISION])}", read)
    molecules = Molecules(*(arrays[name] for name in ("elements", "counts", "positions", "sizes")))
    if len(beads := molecules.with_beads):
        raise ValueError(
            f"{path}, molecule {beads[0] + 1}: training needs atoms, from which coarsening=beads makes beads"
        )
    if 0 < len(merged := molecules.with_merged_atoms) < len(molecules.sizes):
        named = ", ".join(map(str, merged[:10] + 1)) + (f" and {len(merged) - 10} more" if len(merged) > 10 else "")
        print(f"{path.name} has only the low resolution: molecule {named} lacks hydrogens' positions", file=sys.stderr)
    values = arrays["targets"] if len(targets) > 1 else arrays["targets"][:, 0]
    ladder = molecules.ladder(f"{path.stem}:{'+'.join(targets)}", unit, values)
    return replace(
        ladder, columns=targets, charges=arrays["charges"], groups=joined(arrays["copies"], arrays["groups"])
    )


def _graphs(data: Config) -> Ladder:
    check_choice("data.task", data["task"], ["regression", "classification"])
    check_choice("data.predict", predict := data.get("predict", "graphs"), ["graphs", "nodes"])
    name, function, arguments = str(data["source"]), locate(str(data["source"])), further_keys(data)
    try:
        inspect.signature(function).bind(**arguments)
    except TypeError as error:
        raise ValueError(f"{name} cannot be called with the further keys under data: {error}") from error
    classify, group = data["task"] == "classification", data.get("group")
    return graph_ladder(name, str(data["unit"]), function(**arguments), classify, predict == "nodes", group)


def _meshes(data: Config) -> Ladder:
    if data["task"] is not None:
        check_choice("data.task", data["task"], ["regression", "classification"])
    return read_folder(_path(data), data["task"], str(data["unit"]))


def _tu(data: Config) -> Ladder:
    """Isomorphic graphs may straddle a split, as they do in the collection's published results."""
    if not (data.get("path") or data.get("name")):
        raise ValueError("data=tu needs data.name=NAME or data.path=FOLDER")
    graphs = read_tu(_path(data), features=True) if data.get("path") else load_tu(str(data["name"]), features=True)
    return replace(graph_ladder(str(data.get("name") or _path(data).resolve().stem), "", graphs, True), groups=None)


LOADERS: dict[str, Callable[[Config], Ladder]] = {
    "qm7": lambda data: load_qm7(),
    "qm9": lambda data: load_qm9(data["target"]),
    "demo": _demo,
    "molecules": _molecules,
    "graphs": _graphs,
    "meshes": _meshes,
    "rna": lambda data: load_rna(),
    "shapes": lambda data: generated_shapes(),
    "tu": _tu,
    "citation": lambda data: load_citation(data["file"]),
}
