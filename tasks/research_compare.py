"""The steps of a comparison."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from foldcast.cores import usable_cores
from foldcast.dataset import Dataset
from foldcast.files import remove
from foldcast.fitting import Fitted, plan_fit
from foldcast.job import Job
from foldcast.reports.research_compare import write_compare_report
from foldcast.research.comparison import Compared, verdict
from foldcast.research.explain import Explanation, explain, probe_fold
from foldcast.research.leaderboard import Entry, Reference, own_entries, rival_entries, variant_entry
from foldcast.research.paying import Pays, does_it_pay
from foldcast.research.rivals import NEURAL, plan_rival, write_windows
from foldcast.research.variants import shares_features, shares_rows
from foldcast.snapshot import Snapshot
from foldcast.splitting import FINAL, Fold
from foldcast.store import Store
from foldcast.tasks.data import read_fresh, validated
from foldcast.tasks.fits import build_features, make_folds, run_fits
from foldcast.tasks.research_artifacts import show_comparison
from foldcast.tasks.step import say, step


@dataclass(frozen=True)
class Board:
    job: Reference
    models: list[Entry]
    additions: list[Entry]


def fit_models(folds: Sequence[Fold], snapshot: Snapshot, rivals: Sequence[str] = ()) -> list[Fitted]:
    """The job's models and the rivals, on every fold that has rows to score."""
    dataset = folds[0].plan.dataset
    windows = write_windows(dataset, snapshot) if set(rivals) & set(NEURAL) else None
    scored = [fold for fold in folds if fold.number != FINAL]
    own = [plan_fit(fold, model) for fold in scored for model in dataset.job.models]
    others = [plan_rival(fold, name, windows) for fold in scored for name in rivals]
    return run_fits(dataset.job, own + others)


@step(name="leaderboard", task_run_name="leaderboard")
def rank(fits: list[Fitted], rivals: Sequence[str]) -> Board:
    own = [fitted for fitted in fits if fitted.fit.model not in rivals]
    job = Reference.of(own[0].fit.fold.plan, own)
    pairs = [rival_entries(job, name, fits) for name in rivals]
    models = [*own_entries(job), *(alone for alone, _ in pairs)]
    return Board(job, job.ranked(models), job.ranked([added for _, added in pairs]))


def try_variant(
    board: Board, name: str, variant: Job, snapshot: Snapshot, work: Path
) -> tuple[Entry, list[Fitted]]:
    """Run the pipeline for another job, from the first step that it cannot share."""
    say(f"Trying {name}.")
    dataset: Dataset = board.job.plan.dataset
    folder = work / f"{work.name}-variant"
    if not shares_rows(dataset.job, variant):
        snapshot, _ = validated(variant, read_fresh(variant, folder), folder, own_data=False)
    if shares_features(dataset.job, variant):
        dataset = replace(dataset, job=variant)
    else:
        dataset = build_features(variant, snapshot, folder / "dataset")
    plan, folds = make_folds(dataset, folder / "folds")
    fits = fit_models(folds, snapshot)
    entry = variant_entry(board.job, name, plan, fits)
    remove(folder)
    return entry, fits


@step(name="explain", task_run_name="explain")
def explain_features(job: Reference) -> list[Explanation]:
    say("Explaining the features.")
    found = []
    with ThreadPoolExecutor(usable_cores(job.plan.dataset.job.cores)) as pool:
        for target, result in enumerate(job.results):
            by_fold: dict[int, list[Fitted]] = {}
            for fitted in job.fits:
                if fitted.fit.fold.target == target and len(fitted.fit.fold.array("valid")):
                    by_fold.setdefault(fitted.fit.fold.number, []).append(fitted)
            groups = list(by_fold.values())
            futures = [pool.submit(probe_fold, fits, result.weights, len(groups)) for fits in groups]
            probes = [future.result() for future in futures]
            found.append(explain(groups[0][0].fit.fold, probes))
    return found


@step(name="backtest", task_run_name="does it pay?")
def backtest(job: Reference, snapshot: Snapshot) -> Pays | None:
    return does_it_pay(job.plan, snapshot, job.results[0])


@step(name="publish", task_run_name="publish")
def publish_comparison(
    board: Board,
    variants: list[Entry],
    shuffled: Entry | None,
    explained: list[Explanation],
    pays: Pays | None,
    fits: list[Fitted],
    work: Path,
) -> Compared:
    job, plan = board.job, board.job.plan
    spec = plan.dataset.job
    store, reused = Store(spec.name), sum(fitted.reused for fitted in fits)
    compared = Compared(
        metric=job.ruler.title,
        higher_is_better=job.ruler.metric.higher_is_better,
        folds=f"{len(set(plan.numbers) - {FINAL})} {plan.kind.replace('_', '-')} folds",
        leaderboard=board.models,
        additions=board.additions,
        variants=job.ranked(variants),
        shuffled=shuffled,
        explanations=explained,
        pays=pays,
        verdict=verdict(job, board.models, [*board.additions, *variants], shuffled),
        fits={"run": len(fits) - reused, "reused": reused},
        report=store.reports / f"{work.name}-compare.html",
    )
    plot = write_compare_report(spec, compared)
    store.record("compare", "done", " ".join(compared.verdict[:2]), report=compared.report.name)
    show_comparison(spec, compared, plot)
    return compared
