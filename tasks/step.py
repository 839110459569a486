"""What all of foldcast's tasks and flows have in common."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from pathlib import Path
from typing import Any

from filelock import Timeout
from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import deployment, flow_run
from prefect.states import Completed
from threadpoolctl import threadpool_limits

from foldcast.errors import FoldcastError, JobError, as_foldcast_error
from foldcast.job import Job
from foldcast.jobfile import load_job
from foldcast.reports.index import write_index
from foldcast.retention import prune_records
from foldcast.server.backlog import SKIPPED, superseded
from foldcast.server.links import report_url
from foldcast.store import Store, now
from foldcast.verdict import Refused


def say(message: str) -> None:
    """A line of progress, for the terminal and the run's log."""
    get_run_logger().info("%s", message)


def _run_name() -> str:
    job = flow_run.parameters["job"]
    try:
        name = load_job(job).name
    except JobError:  # the run itself reports this
        name = Path(job).stem
    return re.sub(r"[/%&<>]", "-", f"{flow_run.flow_name} {name} · {now():%d %b %H:%M:%S}")


# Prefect's own cache would hash arguments and pickle results. Fits and reads keep caches keyed by content.
step = partial(task, cache_policy=NO_CACHE, persist_result=False)
job_flow = partial(flow, flow_run_name=_run_name, persist_result=False)


@contextmanager
def job_run(job: Job, kind: str) -> Iterator[Path]:
    """Yield the run's scratch folder. A failure enters the job's history, and the index is kept current."""
    store = Store(job.name)
    # The cores go to whole fits. Idle BLAS threads would spin beside them.
    with as_foldcast_error(), threadpool_limits(1, "blas"), store.workspace() as work:
        try:
            with as_foldcast_error():
                yield work
        except Refused as refusal:
            report = refusal.verdict.report
            if url := deployment.id and report and report_url(report):
                get_run_logger().error("The data was refused. The validation report says why: %s", url)
            store.record(kind, "refused", str(refusal), report=report and report.name)
            raise
        except FoldcastError as error:
            store.record(kind, "failed", str(error))
            raise
        finally:
            prune_records(store)
            write_index(store, job.simulated)


@contextmanager
def turn(job: Job, purpose: str) -> Iterator[None]:
    """Wait until no other run of the job, in any process, is doing the same."""
    with as_foldcast_error():
        lock = Store(job.name).lock(purpose)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another {purpose} of {job.name} to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def unless_superseded[**Arguments](function: Callable[Arguments, Any]) -> Callable[Arguments, Any]:
    """Skip a scheduled run whose successor is already due, so that downtime leaves no backlog."""

    @wraps(function)
    def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Any:
        return (
            Completed(name="Skipped", message=SKIPPED) if superseded() else function(*arguments, **keywords)
        )

    return guarded
