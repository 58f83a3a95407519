"""Writes everything that a folder's stored results show."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader

from crossres.reporting import formats, results
from crossres.reporting.results import Entry
from crossres.reporting.section import Section
from crossres.reporting.style import label, rank
from crossres.store import atomic, file_name, locked, write_text


@dataclass(frozen=True)
class Chapter:
    """One experiment in a report."""

    experiment: str
    entries: list[Entry]
    frame: pd.DataFrame
    section: Section
    notes: list[str]

    def path(self, kind: str, name: str, suffix: str) -> str:
        """Where a table or figure lies in the output folder. The demo's files never pass for Table 1's."""
        return f"{kind}/{name.replace('table1', self.experiment, 1)}.{suffix}"

    def text(self) -> str:
        verdicts = [f"{'Holds' if v.holds else 'Fails'}: {v.claim} ({v.evidence})" for v in self.section.verdicts]
        heading = ["Claims, judged on these results:"] if verdicts else []
        footer = "\n".join(map(formats.printable, [*self.notes, *heading, *verdicts]))
        return "\n".join([*map(formats.as_text, self.section.tables), footer])


def chapters(folder: Path) -> list[Chapter]:
    found = []
    for experiment, entries in results.load(folder).items():
        frame, section, notes = results.long_form(entries), Section(experiment), results.notes(entries)
        module = f"crossres.reporting.{'table1' if experiment == 'demo' else file_name(experiment)}"
        if not find_spec(module):
            notes.append(f"This version of crossres has no tables for {experiment}; its values are in results.csv")
        elif len(frame):
            section = import_module(module).section(frame)
        found.append(Chapter(experiment, entries, frame, section, notes))
    if not found:
        raise ValueError(f"{folder} holds no results; give the output_dir of a `crossres run`")
    return found


def write_report(folder: Path) -> tuple[list[Chapter], Path]:
    """Write ``results.csv``, ``tables/``, ``figures/`` and the page, whose path is returned."""
    page = folder / "report.html"
    if not folder.is_dir():
        raise ValueError(f"there is no folder {folder}")
    with locked([page]):  # so that the last process to write has read the latest results
        found = chapters(folder)
        several = len(found) > 1
        frames = [c.frame.assign(experiment=c.experiment) if several else c.frame for c in found]
        write_text(folder / "results.csv", formats.as_csv(pd.concat(frames)))
        images = {}
        for chapter in found:
            for table in chapter.section.tables:
                write_text(folder / chapter.path("tables", table.name, "md"), formats.as_markdown(table, chapter.notes))
                write_text(folder / chapter.path("tables", table.name, "tex"), formats.as_latex(table, chapter.notes))
            for name, figure in chapter.section.figures.items():
                for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
                    path = folder / chapter.path("figures", name, suffix)
                    with atomic(path) as partial:
                        figure.savefig(partial, format=suffix, dpi=150, metadata=metadata)
                images[chapter.experiment, name] = base64.b64encode(path.read_bytes()).decode()
        pages = Environment(loader=PackageLoader("crossres.reporting", "."), autoescape=True, trim_blocks=True)
        template = pages.get_template("report.html.jinja")
        write_text(page, template.render(chapters=found, images=images, rows_of=formats.rows_of, origins=_origins))
    return found, page


def _origins(entries: Sequence[Entry]) -> list[dict[str, object]]:
    """What produced the results: one entry for each command, version and machine."""
    facts = pd.DataFrame(
        result.provenance | {"seed": result.seed, "model": label(entry.job.model)}
        for entry in sorted(entries, key=lambda entry: rank(entry.job.model))
        for result in entry.results
    )
    if facts.empty:
        return []
    return [
        {
            "Command": command,
            "Models": ", ".join(rows["model"].unique()),
            "Seeds": results.seed_ranges(rows["seed"]),
            "Version": f"crossres {version}, torch {torch}",
            "Hardware": hardware,
            "Time": f"{rows['seconds'].sum():.0f} s summed over jobs, finished {rows['finished'].max()}",
        }
        for (command, version, torch, hardware), rows in facts.groupby(["command", "version", "torch", "hardware"])
    ]
