"""Reading and validating."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from foldcast.errors import DataError, PassingError
from foldcast.job import Job
from foldcast.recipes import recipe_for
from foldcast.reports.validation import write_validation_report
from foldcast.rows import read_job_rows, until_cut_off
from foldcast.snapshot import Snapshot
from foldcast.store import Store
from foldcast.tasks.artifacts import show_validation
from foldcast.tasks.notices import notify
from foldcast.tasks.step import say, step
from foldcast.verdict import Finding, Refused, Verdict


def _may_pass(task: Any, run: Any, state: Any) -> bool:
    return isinstance(state.data, PassingError)


retried_step = partial(step, retries=3, retry_delay_seconds=[1, 5, 20], retry_condition_fn=_may_pass)


@retried_step(task_run_name="download")
def download(job: Job) -> None:
    """Fetch the exchange's new bars into the job's store."""
    from foldcast.exchange import fetch

    say(str(fetch(job, Store(job.name).downloads)))


@retried_step(task_run_name="read")
def read(job: Job, work: Path) -> Snapshot | Verdict:
    """A snapshot of the job's data; or a refusal, if its files are not what the recipe needs."""
    recipe = recipe_for(job)
    try:
        table = until_cut_off(recipe, read_job_rows(recipe))
    except DataError as error:
        finding = Finding(
            "The files can be read, and have the recipe's columns", "refuse", False, observed=str(error)
        )
        return Verdict(passed=False, reason=str(error), source=job.origin, findings=[finding])
    say(f"Read {table.rows_read:,} rows.")
    return Snapshot.of(table, work)


@step(name="validate", task_run_name="validate")
def check(job: Job, data: Snapshot | Verdict, work: Path, own_data: bool) -> Verdict:
    from foldcast.expectations.gate import run_gate

    recipe, store = recipe_for(job), Store(job.name)
    snapshot = data if isinstance(data, Snapshot) else None
    verdict = (
        data if isinstance(data, Verdict) else run_gate(recipe, data, store.validations / work.name, own_data)
    )
    verdict = replace(verdict, report=store.reports / f"{work.name}-validation.html")
    show_validation(job, verdict, write_validation_report(recipe, verdict, snapshot))
    if verdict.passed:
        say(f"Validated: {verdict.reason}")
    elif own_data:
        notify(job, "data-refused", verdict.reason, verdict.report)
    return verdict


def read_fresh(job: Job, work: Path) -> Snapshot | Verdict:
    if job.exchange:
        download(job)
    return read(job, work)


def validated(
    job: Job, data: Snapshot | Verdict, work: Path, own_data: bool = True
) -> tuple[Snapshot, Verdict]:
    """Raises `Refused` unless the data passes."""
    verdict = check(job, data, work, own_data)
    if not verdict.passed or not isinstance(data, Snapshot):
        raise Refused(verdict)
    return data, verdict
