"""Data files that download themselves on first use."""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from filelock import FileLock
from tqdm import tqdm


def data_dir() -> Path:
    """The folder for downloads: ``$CROSSRES_DATA``, by default ``data/``."""
    return Path(os.environ.get("CROSSRES_DATA") or "data").expanduser().absolute()


def fetch[T](filename: str, urls: Sequence[str], read: Callable[[Path], T], timeout: float = 30.0) -> T:
    """``read(path)`` for a file in :func:`data_dir`, which is downloaded first if it is absent or damaged.

    Nothing is written while the file is sound, so the folder may be read-only. A download takes the file's
    place only once ``read`` has accepted it; a damaged file is then kept as ``<filename>.damaged``.

    Args:
        filename: The file's name in the data folder.
        urls: Sources, tried in turn.
        read: Loads the file into memory, and raises ``ValueError`` if its content is wrong.
        timeout: Seconds of silence after which a source is given up.

    Raises:
        OSError: If no sound copy can be had. The message says which file to put where.
    """
    path = data_dir() / filename
    try:
        return _read_existing(path, read)
    except ValueError as error:
        fault = error
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            try:  # another process may have fetched it while this one waited
                return _read_existing(path, read)
            except ValueError:
                return _replace(path, urls, read, timeout)
    except OSError as error:
        raise OSError(
            f"{path} {fault}, and the download failed ({error}).\n"
            f"Save {' or '.join(urls)} as that file, or set CROSSRES_DATA to a folder that holds it."
        ) from None


def _read_existing[T](path: Path, read: Callable[[Path], T]) -> T:
    if not path.exists():
        raise ValueError("is missing")
    try:
        return read(path)
    except ValueError as error:
        raise ValueError(f"is damaged ({error})") from error


def _replace[T](path: Path, urls: Sequence[str], read: Callable[[Path], T], timeout: float) -> T:
    failures = []
    # A folder beside the target: the rename stays atomic, and `read` sees the file under its real name.
    with tempfile.TemporaryDirectory(prefix=".download-", dir=path.parent) as folder:
        candidate = Path(folder, path.name)
        for url in urls:
            try:
                _download(url, candidate, timeout)
                content = read(candidate)
            except (OSError, HTTPException, ValueError) as error:
                failures.append(str(getattr(error, "reason", error)))
                continue
            if path.exists():
                path.replace(path.with_name(f"{path.name}.damaged"))
            candidate.replace(path)
            return content
    raise OSError("; ".join(dict.fromkeys(failures)))


def _download(url: str, path: Path, timeout: float) -> None:
    """Libraries built on requests, such as pooch, would send a default login from ``~/.netrc`` after a redirect."""
    with urlopen(url, timeout=timeout) as response, path.open("wb") as file:
        size = int(response.headers.get("Content-Length", 0)) or None
        with tqdm.wrapattr(response, "read", total=size, desc=f"Downloading {path.name}") as source:
            shutil.copyfileobj(source, file)
        if size and file.tell() != size:
            raise OSError(f"the connection closed after {file.tell()} of {size} bytes")
