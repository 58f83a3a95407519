"""Writes a report's files. Only what an earlier report wrote, and nobody has edited, is replaced or removed."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from crossres.store import atomic, read_record, write_record

MANIFEST = ".report-files.json"
TWINS = {"tables": (".md", ".tex"), "figures": (".pdf", ".png")}
SIGNATURES = {
    "results.csv": rb"dataset,model,variant,[^\n]*seed,metric,value,unit",
    "report.html": rb"<!doctype html>.{0,200}<title>crossres report</title>",
}


def write_files(folder: Path, contents: Mapping[str, bytes], experiments: Iterable[str]) -> dict[str, Path]:
    """Write each content under its name, or beside a user's file of that name, and return where it lies."""
    record = read_record(folder / MANIFEST)
    known = record["files"] if record else _unlisted(folder, tuple(experiments))
    ours = {name: [checksum] for name, sums in known.items() if (checksum := _checksum(folder / name)) in sums}
    places = {}
    for name in contents:
        place = Path(name)
        while (folder / place).exists() and place.as_posix() not in ours:
            place = place.with_suffix(f".crossres{place.suffix}")
        places[name] = place.as_posix()
    new = {place: [hashlib.sha256(contents[name]).hexdigest()] for name, place in places.items()}
    # Listed before they are written, so that an interruption leaves no file that passes for the user's.
    write_record(folder / MANIFEST, {"files": {name: ours.get(name, []) + new.get(name, []) for name in ours | new}})
    for name in contents:
        with atomic(folder / places[name]) as partial:
            partial.write_bytes(contents[name])
    for stale in ours.keys() - new.keys():
        if Path(stale).parent.as_posix() in (".", *TWINS):
            (folder / stale).unlink()
    return {name: folder / place for name, place in places.items()}


def _checksum(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _unlisted(folder: Path, experiments: tuple[str, ...]) -> dict[str, list[str | None]]:
    """The report in a folder without a manifest, as format 1 left it."""
    paths = [
        path
        for name, signature in SIGNATURES.items()
        if (path := folder / name).is_file() and re.match(signature, path.read_bytes(), re.DOTALL)
    ]
    for kind, suffixes in TWINS.items() if paths else ():
        for path in folder.glob(f"{kind}/*{suffixes[0]}"):
            twins = [path.with_suffix(suffix) for suffix in suffixes]
            if path.stem.partition("-")[0] in experiments and all(twin.is_file() for twin in twins):
                paths += twins
    return {path.relative_to(folder).as_posix(): [_checksum(path)] for path in paths}
