"""Stored results: named by what determines them, written atomically, and checked when read."""

import hashlib
import json
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock

FORMAT = 2
FAMILIES_OF_FORMAT_1 = {
    **dict.fromkeys(["LTFRes", "LTFExp", "LTFSharp", "MPNN", "ResolvNet"], "ltf"),
    **dict.fromkeys(["AtomCounts", "FGSDRidge"], "control"),
}


@dataclass(frozen=True)
class Job:
    """One configuration, to be run for some seeds.

    Attributes:
        settings: All that determines a seed's result, under dotted keys: no paths, logger or other seeds.
        axes: The experiment's axes that the job fixes, such as ``{"train": "high"}``.
        changed: The settings that differ from the model's and the experiment's defaults.
        family: The kind of model: ``ltf``, ``baseline``, ``control`` or ``own``; empty where that does not apply.
    """

    experiment: str
    dataset: str
    model: str
    settings: dict[str, Any]
    seeds: list[int]
    axes: dict[str, Any] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    family: str = ""

    @cached_property
    def key(self) -> str:
        identity = [self.experiment, self.dataset, self.model, self.axes, self.settings]
        return file_name(self.model, *self.axes.values(), digest(identity))

    @property
    def label(self) -> str:
        return " ".join([self.model, *(f"{name}={value}" for name, value in self.axes.items())])


@dataclass(frozen=True)
class Result:
    """What one seed of a job measured.

    Attributes:
        rows: Each has ``metric``, ``value``, ``unit``, and those axes that the job does not fix.
        history: Training curves, one value an epoch.
        checkpoint: Its path below the output folder, if there is one.
        provenance: Command, version, hardware and time; filled in when the result is stored.
    """

    seed: int
    rows: list[dict[str, Any]]
    history: dict[str, list[float]] = field(default_factory=dict)
    diverged: bool = False
    checkpoint: str | None = None
    provenance: dict[str, Any] = field(default_factory=dict)


class Store:
    """``<folder>/results/<job>/`` holds ``job.json``, which lists the seeds asked for, and ``seed-<n>.json``."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def _path(self, job: Job, name: str) -> Path:
        return self.folder / "results" / job.key / f"{name}.json"

    def announce(self, job: Job) -> None:
        """Record that these seeds are wanted, so that a table can name those that never finish."""
        path = self._path(job, "job")
        with locked([path]):
            earlier = self.announced(job).seeds
            write_record(path, {"job": asdict(replace(job, seeds=sorted({*job.seeds, *earlier})))})

    def announced(self, job: Job) -> Job:
        return _job_in(read_record(self._path(job, "job")), job.key) or job

    @contextmanager
    def claim(self, job: Job) -> Iterator[None]:
        """Wait until no other process works on these seeds."""
        with locked(self._path(job, f"seed-{seed}") for seed in job.seeds):
            yield

    def save(self, job: Job, result: Result) -> None:
        record = {"job": asdict(replace(job, seeds=[result.seed])), "result": asdict(result)}
        write_record(self._path(job, f"seed-{result.seed}"), record)

    def results(self, job: Job) -> list[Result]:
        """The sound results among the job's seeds."""
        results = []
        for seed in job.seeds:
            record = read_record(self._path(job, f"seed-{seed}"))
            if record and _job_in(record, job.key) and record.get("result", {}).get("seed") == seed:
                results.append(Result(**record["result"]))
        return results

    def pending(self, job: Job) -> list[int]:
        """The seeds whose result or checkpoint is absent or damaged."""
        done = {r.seed for r in self.results(job) if not r.checkpoint or intact(self.folder / r.checkpoint)}
        return [seed for seed in job.seeds if seed not in done]

    def jobs(self) -> list[Job]:
        """Every job here, with all seeds that were asked for or are stored. Other files are passed over."""
        jobs = []
        for folder in sorted(self.folder.glob("results/*/")):
            names = (re.fullmatch(r"seed-(0|[1-9][0-9]*)\.json", path.name) for path in folder.glob("seed-*"))
            stored = {int(name[1]): folder / name[0] for name in names if name}
            found = (_job_in(read_record(path), folder.name) for path in [folder / "job.json", *stored.values()])
            if job := next(filter(None, found), None):
                jobs.append(replace(job, seeds=sorted({*job.seeds, *stored})))
        return jobs


def _job_in(record: dict[str, Any] | None, key: str) -> Job | None:
    """A record's job, unless the record was copied from another job's folder."""
    job = Job(**record["job"]) if record and "job" in record else None
    return job if job and job.key == key else None


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_name(*parts: object) -> str:
    return "-".join(re.sub(r"[^A-Za-z0-9_]+", "_", str(part))[:40] for part in parts)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of ``path`` once it is written in full."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


@contextmanager
def locked(paths: Iterable[Path]) -> Iterator[None]:
    """Hold a lock beside each path. One order for all processes rules out deadlock."""
    with ExitStack() as stack:
        for path in sorted(set(paths)):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_name(f".{path.name}.lock")))
        yield


def write_record(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT, "checksum": digest(content), "content": content}))


def read_record(path: Path) -> dict[str, Any] | None:
    """The content of a record, or ``None`` if it is absent or damaged."""
    try:
        record = json.loads(path.read_bytes())
        version, content = record["format"], record["content"]
        sound = record["checksum"] == digest(content)
    except (FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError):
        return None
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(f"{path} has format {version}, but this release reads format {FORMAT}; upgrade crossres")
    if sound and version == 1 and "job" in content:
        content["job"]["family"] = _family_in_format_1(content["job"]["settings"])
    return content if sound else None


def _family_in_format_1(settings: dict[str, Any]) -> str:
    if "model._target_" in settings:
        return "own"
    architecture = settings.get("model.architecture")
    return FAMILIES_OF_FORMAT_1.get(architecture, "baseline") if architecture else ""


def intact(archive: Path) -> bool:
    """Whether a zip file, as torch and NumPy write them, exists and matches its checksums."""
    try:
        with zipfile.ZipFile(archive) as file:
            return file.testzip() is None
    except (OSError, zipfile.BadZipFile, ValueError, EOFError, RuntimeError):
        return False
