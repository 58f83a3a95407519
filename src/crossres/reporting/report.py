"""Writes everything that a folder's stored results show."""

import base64
import io
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from crossres.reporting import formats, ladder, results, surfaces
from crossres.reporting.choices import validation
from crossres.reporting.files import write_files
from crossres.reporting.results import FACTS, Entry
from crossres.reporting.section import Section, number
from crossres.reporting.style import label, rank, with_looks
from crossres.reporting.training_curves import training_figures
from crossres.store import file_name, locked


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
        return f"{kind}/{re.sub('^(table1|ladder)', file_name(self.experiment), name)}.{suffix}"

    @property
    def scope(self) -> str:
        """What the verdicts cover."""
        variants = any(entry.variant for entry in self.entries)
        return "Claims, judged on the rows that each names" + variants * "; a bare name is a model's default settings"

    def text(self) -> str:
        verdicts = [f"{'Holds' if v.holds else 'Fails'}: {v.claim} ({v.evidence})" for v in self.section.verdicts]
        heading = [f"{self.scope}:"] if verdicts else []
        footer = "\n".join(map(formats.printable, [*self.notes, *heading, *verdicts]))
        return "\n".join([*map(formats.as_text, self.section.tables), footer])

    def best(self) -> list[tuple[str, str]]:
        """The best job of each sweep, and the command that repeats it."""
        found = []
        for entry in self.entries:
            if entry.standing == "best" and (score := validation(entry.job, entry.results)):
                seeds = f"seed=[{','.join(map(str, entry.job.seeds))}]"
                overrides = entry.results[-1].provenance.get("overrides")  # format 1 has none
                command = shlex.join(["crossres", "run", *overrides, seeds]) if overrides else ""
                found.append((f"{entry.name} ({score.metric} {number(score.value)})", command))
        return sorted(found)


@dataclass(frozen=True)
class Report:
    """``paths`` says where each file lies: beside a user's own file, it has another name."""

    folder: Path
    chapters: list[Chapter]
    paths: dict[str, Path]

    def text(self) -> str:
        moved = [
            f"{self.folder / name} is yours and stays as it is; the report's is {path}"
            for name, path in self.paths.items()
            if path != self.folder / name
        ]
        lines = [*moved, f"Report: {self.paths['report.html'].absolute()}"]
        if best := [pair for chapter in self.chapters for pair in chapter.best()]:
            lines += ["", "Best settings, by validation at the training level:"]
            lines += [line for name, command in best for line in (name, f"  {command}") if line.strip()]
        return "\n\n".join([*(chapter.text() for chapter in self.chapters), "\n".join(map(formats.printable, lines))])


def chapters(folder: Path) -> list[Chapter]:
    found = []
    for experiment, entries in results.load(folder).items():
        frame, section, notes = results.long_form(entries), Section(experiment), results.notes(entries)
        module = f"crossres.reporting.{'table1' if experiment == 'demo' else file_name(experiment)}"
        if len(frame) and find_spec(module):
            section = import_module(module).section(with_looks(frame))
        elif {"train", "infer"} <= set(frame):
            section = ladder.section(with_looks(frame))
        elif len(frame):
            notes.append(f"This version of crossres has no tables for {experiment}; its values are in results.csv")
        section.figures.update(surfaces.pictures(folder, entries))
        found.append(Chapter(experiment, entries, frame, section, notes))
    if not found:
        raise ValueError(f"{folder} holds no results; give the output_dir of a `crossres run`")
    return found


def write_report(folder: Path) -> Report:
    """Write ``results.csv``, ``tables/``, ``figures/`` and the page."""
    if not folder.is_dir():
        raise ValueError(f"there is no folder {folder}")
    with locked([folder / "report.html"]):  # so that the last process to write has read the latest results
        found = chapters(folder)
        frames = [c.frame.assign(experiment=c.experiment) if len(found) > 1 else c.frame for c in found]
        contents = {"results.csv": formats.as_csv(pd.concat(frames).drop(columns=FACTS)).encode()}
        images, curves = {}, {}
        for chapter in found:
            for table in chapter.section.tables:
                for suffix, convert in (("md", formats.as_markdown), ("tex", formats.as_latex)):
                    contents[chapter.path("tables", table.name, suffix)] = convert(table, chapter.notes).encode()
            for name, figure in chapter.section.figures.items():
                images[chapter.experiment, name] = _drawn(figure, "png")
                contents[chapter.path("figures", name, "png")] = images[chapter.experiment, name]
                contents[chapter.path("figures", name, "pdf")] = _drawn(figure, "pdf")
            figures = training_figures(chapter.entries, with_looks(chapter.frame))
            curves[chapter.experiment] = {dataset: _drawn(figure, "png", 100) for dataset, figure in figures.items()}
        pages = Environment(loader=PackageLoader("crossres.reporting", "."), autoescape=True, trim_blocks=True)
        pages.filters["base64"] = lambda image: base64.b64encode(image).decode()
        pages.globals |= {"rows_of": formats.rows_of, "origins": _origins}
        page = pages.get_template("report.html.jinja").render(chapters=found, images=images, curves=curves)
        paths = write_files(folder, contents | {"report.html": page.encode()}, (c.experiment for c in found))
    return Report(folder, found, paths)


def _drawn(figure: Figure, suffix: str, dpi: int = 150) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=suffix, dpi=dpi, metadata={"CreationDate": None} if suffix == "pdf" else {})
    return file.getvalue()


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
