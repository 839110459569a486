"""Scoring published forecasts once their labels are known, and acting on what that shows."""

from datetime import datetime
from pathlib import Path

from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.runtime import deployment

from foldcast.forecaster import Forecaster
from foldcast.health import Health, check_health
from foldcast.job import Job
from foldcast.reports.monitor import write_monitor_report
from foldcast.snapshot import Snapshot
from foldcast.store import Store, now
from foldcast.tasks.artifacts import show_health
from foldcast.tasks.notices import notify
from foldcast.tasks.step import say, step


@step(name="score", task_run_name="live score and drift")
def examine(job: Job, snapshot: Snapshot, report: Path) -> Health:
    store = Store(job.name)
    health = check_health(Forecaster(store.champion(), job), snapshot)
    show_health(job, health, report, write_monitor_report(report, job, health))
    text = f"{health.text} {health.drift.text}"
    outcome = " and ".join(findings(health)) or "healthy"
    store.record("monitor", outcome, text, version=health.version, score=health.live, report=report.name)
    if health.decayed:
        notify(job, "score-decayed", health.text, report)
    if health.drift.drifted:
        notify(job, "drift", health.drift.text, report)
    return health


def findings(health: Health) -> list[str]:
    return [name for name, found in (("drift", health.drift.drifted), ("decay", health.decayed)) if found]


def wants_retrain(job: Job, health: Health) -> bool:
    """Whether the job asks for a retrain on these findings, and its cool-down is over. Starts a new one."""
    store, reasons = Store(job.name), [name for name in findings(health) if name in job.monitor.retrain_on]
    if not reasons:
        return False
    with store.lock("cooldown"):
        last = store.recall("triggered")
        if last and now() < datetime.fromisoformat(last) + job.monitor.cooldown:
            say(f"No retrain on {reasons[0]}: the last was less than {job.monitor.cooldown} ago.")
            return False
        store.remember("triggered", now())
    say(f"Starting a retrain because of {' and '.join(reasons)}.")
    return True


def queue_retrain(job: Job) -> bool:
    """Hand a retrain to the job's deployment, if this run came from one and there is such a deployment."""
    if not deployment.id:
        return False
    try:
        run_deployment(f"retrain/{job.name}", timeout=0, as_subflow=False)
    except ObjectNotFound:
        return False
    return True
