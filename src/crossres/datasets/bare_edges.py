"""Edge lists without a header, as SNAP and networkx write them."""

import ast
import re
from itertools import islice
from pathlib import Path

from crossres.datasets.csv_columns import HEADER_LINES, Columns

ROW = re.compile(r"(\S+)\s+(\S+)(?:\s+(\{.*\}|\S+))?")
NUMBERED = re.compile(r"\d+\s+\d+(\s.*)?")
SUFFIXES = {".edgelist", ".edges"}
TIMESTAMP = re.compile(r"[1-9]\d{8,9}")


def is_bare(path: Path, lines: list[str], headings: tuple[str, ...]) -> bool:
    """Whether the first row is an edge. Names that are words could be headings, unless the file's suffix says not."""
    rows = list(islice((line.strip() for line in lines if _is_row(line)), HEADER_LINES)) or [""]
    edge = ROW.fullmatch(rows[0])
    if edge and (edge[3] or "").startswith("{"):
        return True
    is_header = [len(set(re.findall(r"\w+", row.lower())).intersection(headings)) > 1 for row in rows]
    if NUMBERED.fullmatch(rows[0]):
        return not any(is_header)  # a title may start with numbers
    named = SUFFIXES.intersection(map(str.lower, path.suffixes))
    return bool(named and edge and not is_header[0] and "," not in rows[0])


def read_bare(path: Path, lines: list[str]) -> Columns:
    """Rows of ``source target``, and then nothing, a weight, or networkx's dictionary of attributes."""
    columns = Columns(path, [], {"source": [], "target": [], "weight": []}, [])
    widths = set()
    for number, line in enumerate(lines, 1):
        if not _is_row(line):
            continue
        columns.lines.append(number)
        row = ROW.fullmatch(line.strip())
        widths.add(row and row.lastindex)
        if not row or len(widths) > 1:
            raise columns.error(-1, "every row needs a source and a target, and all or none of them a weight")
        weight = _weight(row[3], columns) if (row[3] or "").startswith("{") else row[3] or "1"
        for name, cell in zip(columns.text, (row[1], row[2], weight), strict=True):
            columns.text[name].append(cell)
    weights = columns.text["weight"]
    if all(map(TIMESTAMP.fullmatch, weights)) and not any(weight.endswith("0000") for weight in weights[:3]):
        raise columns.error(0, "the third column looks like times; remove it, or add a header 'source target weight'")
    (first, *sources), (second, *targets) = columns.text["source"], columns.text["target"]
    nodes = {*sources, *targets}
    if (first, second) == (str(len(nodes)), str(len(sources))) and first not in nodes and len(sources) > 1:
        raise columns.error(0, "this row looks like the numbers of nodes and edges; remove it, or add a header")
    return columns


def _is_row(line: str) -> bool:
    return line.strip()[:1] not in ("", "#", "%")


def _weight(text: str, columns: Columns) -> str:
    try:
        attributes = dict(ast.literal_eval(re.sub(r"np\.\w+\(", "(", text)))  # NumPy prints np.float64(2.5)
    except (ValueError, SyntaxError, TypeError) as error:
        raise columns.error(-1, f"cannot read the attributes {text[:40]!r}") from error
    if attributes and "weight" not in attributes:
        raise columns.error(-1, f"the edge has no 'weight', but has {list(attributes)}; rename or remove them")
    return str(attributes.get("weight", 1))
