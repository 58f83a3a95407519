"""Named columns of a CSV file, as people and spreadsheets save it."""

import csv
import gzip
import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

SEPARATORS = ",;\t| "
HEADER_LINES = 50


@dataclass(frozen=True)
class Columns:
    """The text of some columns, with the line that each row came from."""

    path: Path
    lines: list[int]
    text: dict[str, list[str]]
    others: list[str]

    def error(self, row: int, problem: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.lines[row]}: {problem}")

    def numbers(self, name: str) -> list[float]:
        """Finite numbers. A decimal comma is read if some value shows that it does not mark thousands."""
        cells = self.text[name]
        commas = [cell for cell in cells if "," in cell]
        thousands = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")
        if commas and (any("." in cell for cell in cells) or all(map(thousands.fullmatch, commas))):
            problem = f"the comma in {name} {commas[0]!r} is ambiguous; write numbers like 1234.5"
            raise self.error(cells.index(commas[0]), problem)
        values = [_number(cell) for cell in cells]
        for row, value in enumerate(values):
            if not math.isfinite(value):
                raise self.error(row, f"{name} {cells[row]!r} is not a finite number like 1234.5")
        return values


def read_lines(path: Path) -> list[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return file.read().replace("\N{NO-BREAK SPACE}", " ").split("\n")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is a damaged gzip file: {error}") from error


def read_columns(
    path: Path,
    lines: list[str],
    required: Mapping[str, Sequence[str]],
    optional: Mapping[str, Sequence[str]] | None = None,
) -> Columns:
    """Read the columns whose headings are among the given spellings, which are in lower case.

    The header is the first line that names every required column; it also settles the separator. Empty rows
    and repeated headers are skipped.
    """
    start, separator, header = _find_header(path, lines, required)
    positions = {}
    for name, spellings in {**required, **(optional or {})}.items():
        matches = [i for i, cell in enumerate(header) if _key(cell) in spellings]
        if len(matches) > 1:
            raise ValueError(f"{path}: the columns {[header[i] for i in matches]} could each be {name!r}")
        if matches:
            positions[name] = matches[0]

    others = [cell for i, cell in enumerate(header) if cell and i not in positions.values()]
    width = max(i for i, cell in enumerate(header) if cell) + 1
    columns = Columns(path, [], {name: [] for name in positions}, others)
    for line, cells in _rows(path, lines, start, separator):
        is_comment = cells[0].split()[:1] == ["#"]  # "#tag" is a name
        if cells == header or is_comment:
            continue
        columns.lines.append(line)
        if any(cells[width:]):
            raise columns.error(-1, f"more values than headings; quote any value that holds {separator!r}")
        for name, i in positions.items():
            if i >= len(cells) or not cells[i]:
                raise columns.error(-1, f"the {name} is missing")
            columns.text[name].append(cells[i])
    if not columns.lines:
        raise ValueError(f"{path} has a header but no rows")
    return columns


def _find_header(path: Path, lines: list[str], required: Mapping[str, Sequence[str]]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:HEADER_LINES], 1):
        for separator in SEPARATORS:
            cells = [cell.strip() for cell in next(csv.reader([line[:4096]], **_dialect(separator)), [])]
            if separator == " " and len(cells) > len(required) + 1:
                continue  # a title such as "Edges from source to target"
            if all(set(map(_key, cells)).intersection(spellings) for spellings in required.values()):
                return number, separator, cells
    names = " and ".join(map(repr, required))
    first = next((line.strip() for line in lines if line.strip()), "")
    found = f"it starts with {first[:60]!r}" if first else "it is empty"
    raise ValueError(f"{path} needs a header line that names the columns {names}; {found}")


def _rows(path: Path, lines: list[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader((line + "\n" for line in islice(lines, start, None)), strict=True, **_dialect(separator))
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield start + reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"{path}, line {start + reader.line_num}: {error}; check the quotes") from error


def _dialect(separator: str) -> dict:
    return {"delimiter": separator, "skipinitialspace": True}


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
