"""Uploads a folder's stored results. They are the source, not the offline runs, so the folder may have moved."""

from collections.abc import Iterator
from pathlib import Path

from crossres.reporting.report import Chapter, Report, write_report
from crossres.reporting.wandb_runs import Run, finished_run, summary_run
from crossres.reporting.wandb_session import Destination, Session, client, one_line
from crossres.store import digest, read_record, write_record


def publish(folder: Path, project: str | None = None, entity: str | None = None) -> Iterator[str]:
    """Upload the runs that the project lacks, and save each experiment's dashboard. Yields their addresses."""
    report = write_report(folder)
    destination = Destination.of({"mode": "online", "project": project, "entity": entity})
    if destination.mode != "online":
        raise ValueError(f"WANDB_MODE is {destination.mode}, so nothing is sent; unset it to publish")
    try:
        destination.check()
        with client(folder) as wandb:
            from crossres.reporting import dashboard

            for chapter in (chapter for chapter in report.chapters if len(chapter.frame)):
                session = Session(wandb, folder, destination, {"group": chapter.experiment})
                runs, entity = runs_of(chapter, report), str(session.entity)
                for run in runs:
                    session.send(run)
                view = dashboard.dashboard(chapter.experiment, runs, entity, destination.project)
                record = folder / "wandb" / "dashboards" / digest([entity, destination.project, chapter.experiment])
                address = dashboard.save(view, (read_record(record) or {}).get("address"))
                write_record(record, {"address": address})
                yield address
    except Exception as error:  # many of W&B's errors do not derive from wandb.Error
        raise OSError(f"publishing failed: {one_line(error)}") from error


def runs_of(chapter: Chapter, report: Report) -> list[Run]:
    seeds = [finished_run(entry.job, result) for entry in chapter.entries for result in entry.results]
    return [*seeds, summary_run(chapter, report)]
