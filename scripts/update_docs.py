"""Copy finished runs from outputs/ to docs/results, and write what those hold into the README and the docs.

A page asks for a table, or for a figure within a line, by naming a function in ``TABLES`` or ``FIGURES`` of
``result_tables`` or ``performance_tables``, and its arguments:

    <!-- table: reported ladder_cora ladder -->
    It scores <!-- figure: mean rna model=ltf_surface variant= infer=high metric=accuracy -->88.6<!-- end -->%.
"""

import argparse
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import performance_tables
import result_tables

from crossres.reporting.report import write_report
from crossres.reporting.results import axes_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TABLES = performance_tables.TABLES | result_tables.TABLES
FIGURES = performance_tables.FIGURES | result_tables.FIGURES


@dataclass(frozen=True)
class Run:
    """An output folder.

    Attributes:
        pictures: For each committed picture, a pattern for its name in the folder's ``figures/``.
        timed: Whether training times and the levels' sizes are committed too, as ``NAME_facts.csv``.
    """

    folder: str
    pictures: dict[str, str] = field(default_factory=dict)
    timed: bool = False


def drawn(*stems: str) -> dict[str, str]:
    return {f"{stem}.{suffix}": f"{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf")}


RUNS = {  # by the name of the committed CSV
    "table1": Run("table1", {"table1.png": "table1.png"}),
    "table1_tuning": Run("table1_tuning"),
    "lanczos": Run("lanczos"),
    "ablation": Run("ablation", {"spectra.png": "spectra.png"}),
    "deflection": Run("deflection", drawn("deflection")),
    "sbm": Run("sbm", drawn("sbm", "sbm-example")),
    "torus": Run("torus", drawn("torus")),
    "theory": Run("theory", {"theory.png": "theory.png"}),
    "fgsd": Run("fgsd"),
    "cliques": Run("cliques", drawn("cliques")),
    "cliques_tuning": Run("cliques_tuning"),
    "ladder_cora": Run("ladder-cora", {"ladder_cora.png": "ladder.png"}, timed=True),
    "ladder_proteins": Run("ladder-proteins", {"ladder_proteins.png": "ladder.png"}, timed=True),
    "rna": Run("rna", {"rna.png": "rna-mesh-*.png"}),
    "qm9": Run("qm9", timed=True),
    "beads": Run("beads", timed=True),
}


def collect(name: str, run: Run, outputs: Path, results: Path) -> list[str]:
    """Replace a committed result, unless the run holds less. Returns the report's notes, such as changed settings."""
    folder, committed = outputs / run.folder, results / f"{name}.csv"
    report = write_report(folder)
    if unfinished := [entry.name for chapter in report.chapters for entry in chapter.entries if entry.missing]:
        raise ValueError(f"{unfinished[0]} has not finished")
    if committed.exists() and (lost := _points(committed) - _points(report.paths["results.csv"])):
        raise ValueError(f"it lacks {', '.join(min(lost))}; to drop such rows on purpose, delete {committed} first")
    copies = {report.paths["results.csv"]: committed}
    for picture, pattern in run.pictures.items():
        if len(found := list(folder.glob(f"figures/{pattern}"))) != 1:
            raise ValueError(f"it needs one picture figures/{pattern}, and has {len(found)}")
        copies[found[0]] = results / picture
    for source, target in copies.items():
        shutil.copyfile(source, target)
    if run.timed:
        facts = pd.concat(chapter.frame for chapter in report.chapters)[[*result_tables.SCORED, "share", "seconds"]]
        facts.drop_duplicates().to_csv(results / f"{name}_facts.csv", index=False, float_format="%.6g")
    return [note for chapter in report.chapters for note in chapter.notes]


def _points(path: Path) -> set[tuple[str, ...]]:
    """The grid that a result covers. Variants are left out, since new defaults rename them."""
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    columns = ["dataset", "model", *axes_of(rows), "seed"]
    return {tuple(map("{}={}".format, columns, row)) for row in rows[columns].to_numpy()}


def filled(page: str) -> str:
    """The page with its tables and figures as the committed results give them. Examples in backticks stay."""

    def table(found: re.Match[str]) -> str:
        name, *arguments = found[2].split()
        lines = list(TABLES[name](*arguments))
        sides = ["--:" if all(_numeric(line[column]) for line in lines) else "---" for column in lines[0]]
        rows = [lines[0], sides, *(line.values() for line in lines)]
        return found[1] + "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)

    def figure(found: re.Match[str]) -> str:
        name, *arguments = found[2].split()
        return f"{found[1]}{FIGURES[name](*arguments)}<!-- end -->"

    page = re.sub(r"^(<!-- table: (.+) -->\n)(?:\|.*\n)*", table, page, flags=re.MULTILINE)
    return re.sub(r"(?<!`)(<!-- figure: (.+?) -->).*?<!-- end -->", figure, page)


def _numeric(cell: object) -> bool:
    return bool(re.match(r"(over |[*~+-])*\d|(not run|over the limit)?$", str(cell)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"copy only these of: {', '.join(RUNS)}")
    parser.add_argument("--outputs", type=Path, default=ROOT / "outputs", metavar="FOLDER")
    parser.add_argument("--pages-only", action="store_true", help="copy nothing")
    arguments, status = parser.parse_args(), 0
    if unknown := set(arguments.names) - set(RUNS):
        parser.error(f"there is no result {min(unknown)}; choose from {', '.join(RUNS)}")
    for name in [] if arguments.pages_only else arguments.names or RUNS:
        folder = arguments.outputs / RUNS[name].folder
        if not folder.is_dir():
            print(f"{name}: stays, as there is no {folder}")
            continue
        try:
            notes = collect(name, RUNS[name], arguments.outputs, result_tables.RESULTS)
            print(f"{name}: copied from {folder}", *notes, sep="\n  ")
        except ValueError as fault:
            print(f"{name}: {folder} is not copied: {fault}", file=sys.stderr)
            status = 1
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
