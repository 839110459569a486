"""From finished fits to a published version."""

from pathlib import Path

import pandas as pd

from foldcast.errors import StoreError
from foldcast.evaluation import out_of_fold, score
from foldcast.fitting import Fitted
from foldcast.job import Job
from foldcast.outcomes import Retrained
from foldcast.promotion import Decision, decide_and_apply, serving_champion
from foldcast.reports.training import write_training_report
from foldcast.retention import prune_fits, prune_versions
from foldcast.snapshot import Snapshot
from foldcast.splitting import Plan
from foldcast.store import Store, Version
from foldcast.summary import Summary, summarise
from foldcast.tasks.artifacts import show_predictions, show_training
from foldcast.tasks.notices import notify
from foldcast.tasks.step import say, step
from foldcast.verdict import Verdict
from foldcast.versions import run_key, write_version


def unchanged(job: Job, data: Snapshot | Verdict) -> Retrained | None:
    """The outcome of the last retrain, if it had this data and these settings, and the champion is whole."""
    store = Store(job.name)
    last = store.recall("retrained")
    if not isinstance(data, Snapshot) or not last or last["key"] != run_key(job, data):
        return None
    try:
        store.version(last["outcome"]["version"])
        return Retrained.repeated(last["outcome"]) if serving_champion(job) else None
    except StoreError:
        return None


@step(name="blend", task_run_name="blend, score and store")
def blend_and_store(plan: Plan, snapshot: Snapshot, fits: list[Fitted]) -> tuple[Version, Summary]:
    results = [out_of_fold(plan, target, fits) for target in range(len(plan.dataset.recipe.targets))]
    summary = summarise(plan, fits, results, score(plan, results))
    return write_version(plan, snapshot, fits, results, summary), summary


@step(name="promote", task_run_name="promote?")
def consider(job: Job, version: Version) -> Decision:
    return decide_and_apply(job, version)


@step(name="publish", task_run_name="publish")
def publish(
    job: Job, version: Version, summary: Summary, decision: Decision, verdict: Verdict, work: Path
) -> Retrained:
    store = Store(job.name)
    report = store.reports / f"{work.name}-training.html"
    outcome = Retrained.of(version.name, summary, decision, report, verdict.report)
    plot = write_training_report(report, job, version, summary, decision, verdict)
    store.record(
        "retrain",
        "promoted" if decision.promoted else "held back",
        decision.reason,
        version=version.name,
        score=version.manifest["score"],
        report=report.name,
        validation=verdict.report and verdict.report.name,
    )
    store.remember("retrained", {"key": version.manifest["run_key"], "outcome": outcome})
    show_training(job, version, summary, decision, report, plot)
    show_predictions(job, version.name, pd.read_parquet(version.file("forecast.parquet")))
    if not decision.promoted:
        notify(job, "challenger-held-back", f"{version.name}: {decision.reason}", report)
    say(outcome.headline)
    return outcome


def prune(job: Job, fits: list[Fitted]) -> None:
    store = Store(job.name)
    prune_versions(store, job.keep_versions)
    prune_fits(store, (fitted.fit.folder for fitted in fits))
