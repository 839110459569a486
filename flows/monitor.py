from typing import Any

from prefect.states import Completed

from foldcast.flows.retrain import retrain
from foldcast.health import Monitored
from foldcast.jobfile import load_job
from foldcast.store import Store
from foldcast.tasks.data import read_fresh, validated
from foldcast.tasks.monitoring import examine, queue_retrain, wants_retrain
from foldcast.tasks.step import job_flow, job_run, unless_superseded


@job_flow(name="monitor")
@unless_superseded
def monitor(job: str) -> Any:
    """Score the published forecasts whose labels are now known, and look for drift.

    Args:
        job: The path of the job file.
    """
    spec = load_job(job).model_copy(update={"train_until": None})
    store = Store(spec.name)
    store.champion()

    with job_run(spec, "monitor") as work:
        snapshot, _ = validated(spec, read_fresh(spec, work), work)
        report = store.reports / f"{work.name}-monitor.html"
        health = examine(spec, snapshot, report)
    retraining = wants_retrain(spec, health)
    if retraining and not queue_retrain(spec):
        retrain(job)
    return Completed(message=f"{health.text} {health.drift.text}", data=Monitored(health, report, retraining))
