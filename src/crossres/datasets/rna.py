"""683 surfaces of 5S ribosomal RNA, with the aligned position of the nearest nucleotide as each vertex's class.

The data is that of Poulenard, Rakotosaona, Ponty and Ovsjanikov (2019), as Nicholas Sharp publishes it (MIT licence).
"""

import hashlib
import re
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from crossres.datasets.download import fetch
from crossres.datasets.ladder import Ladder
from crossres.datasets.meshes import labelled_vertices
from crossres.datasets.splits import Split, joined

COMMIT = "1667b9f178bee52949ea3bcc6d4f471decfb30cf"
URLS = (f"https://github.com/nmwsharp/RNA-Surface-Segmentation-Dataset/archive/{COMMIT}.zip",)
# GitHub's archives differ in their bytes, so the names and contents of the files in use are checked.
CONTENT = "7aab28c03b25ee36c790e08fdceacf8a7d8442cc9c251b194d2d4cdcc4044087"
MEMBER = re.compile(r"[^/]+/(off/\w+\.off|labels/\w+\.txt|train\.txt|test\.txt)")


def load_rna() -> Ladder:
    """With the published test list. Meshes of one PDB entry, which a name's first four letters give, form a group."""
    files = fetch("rna_surfaces.zip", URLS, read_archive)
    train, test = (files[f"{part}.txt"].decode().split() for part in ("train", "test"))
    with TemporaryDirectory() as folder:
        for name in list(files):
            Path(folder, Path(name).name).write_bytes(files.pop(name))
        paths = [Path(folder, name) for name in train + test]
        ladder = labelled_vertices("rna", paths, [path.with_suffix(".txt") for path in paths])
    entries = np.array([path.name[:4] for path in paths])
    groups = joined(entries) if ladder.groups is None else joined(entries, ladder.groups)
    return replace(ladder, groups=groups, split=Split(np.arange(len(train)), len(train) + np.arange(len(test)), 0))


def read_archive(path: Path) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            files = {found[1]: archive.read(name) for name in archive.namelist() if (found := MEMBER.fullmatch(name))}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"not a sound zip file: {error}") from error
    if content_digest(files) != CONTENT:
        raise ValueError("its meshes, labels or lists are not those of the RNA surfaces")
    return files


def content_digest(files: dict[str, bytes]) -> str:
    parts = (name.encode() + hashlib.sha256(files[name]).digest() for name in sorted(files))
    return hashlib.sha256(b"".join(parts)).hexdigest()
