"""Tables as terminal text, Markdown, LaTeX and CSV. Names that users chose stay text in each."""

import re
from collections.abc import Sequence

import pandas as pd

from crossres.reporting.section import Table

LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "→": r"$\rightarrow$",
}


def rows_of(table: Table) -> list[list[str]]:
    """The header and the cells, each on one line and free of control characters."""
    rows = [table.cells.columns, *table.cells.itertuples(index=False)]
    return [[printable(cell) for cell in row] for row in rows]


def printable(text: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text))


def as_text(table: Table, notes: Sequence[str] = ()) -> str:
    rows = rows_of(table)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(map(printable, [table.title, *lines, *table.notes, *notes])) + "\n"


def as_markdown(table: Table, notes: Sequence[str] = ()) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", printable(text))

    rows = [[escape(cell) for cell in row] for row in rows_of(table)]
    rows.insert(1, ["---"] * len(rows[0]))
    body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([f"**{escape(table.title)}**", body, *map(escape, [*table.notes, *notes])]) + "\n"


def as_latex(table: Table, notes: Sequence[str] = ()) -> str:
    """A float that needs the package booktabs."""

    def escape(text: str) -> str:
        return printable(text).translate(str.maketrans(LATEX))

    header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in rows_of(table))
    caption = " ".join(escape(text).removesuffix(".") + "." for text in [table.title, *table.notes, *notes])
    columns = "l" + "r" * (table.cells.shape[1] - 1)
    opening = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{{columns}}}"]
    closing = [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join([*opening, r"\toprule", header, r"\midrule", *rows, *closing]) + "\n"


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return frame.replace(r"^([=+\-@\t\r])", r"'\1", regex=True).to_csv(index=False, lineterminator="\n")
