"""Uploads a folder's stored results. They are the source, not the offline runs, so the folder may have moved."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from crossres.reporting import tracking
from crossres.reporting.report import Chapter, write_report
from crossres.reporting.results import stores
from crossres.reporting.wandb_runs import Run, job_run, summary_run


def publish(folder: Path, project: str, entity: str | None = None) -> Iterator[str]:
    """Upload the runs that the project lacks, and save each experiment's dashboard. Yields their addresses."""
    chapters, _ = write_report(folder)
    tracking.check({"mode": "online"})
    with tracking.client() as wandb:
        from crossres.reporting import dashboard

        api = wandb.Api()
        entity = entity or api.default_entity
        logger = {"mode": "online", "entity": entity, "project": project}
        exists = any(known.name == project for known in api.projects(entity))
        finished = {run.id for run in api.runs(f"{entity}/{project}", {"state": "finished"})} if exists else set()
        for chapter in (chapter for chapter in chapters if len(chapter.frame)):
            runs = list(runs_of(folder, chapter))
            for run in (run for run in runs if run.id not in finished):
                tracking.send(run, folder, logger)
            yield dashboard.save(dashboard.dashboard(chapter.experiment, runs, entity, project))


def runs_of(folder: Path, chapter: Chapter) -> Iterator[Run]:
    for store in stores(folder):
        for job in (job for job in store.jobs() if job.experiment == chapter.experiment):
            with tracking.fixed_batches(store, job) as batches:
                stored = [store.results(replace(job, seeds=batch["seeds"])) for batch in batches]
            yield from (job_run(job, results) for results in stored if results)
    yield summary_run(chapter, folder)
