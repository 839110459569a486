"""Features, folds and fits. One task for each target, model and fold, as many at once as there are cores."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect.futures import as_completed
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from foldcast.dataset import Dataset, build_dataset
from foldcast.environment import usable_cores
from foldcast.fitting import Fit, Fitted, run_fit
from foldcast.job import Job
from foldcast.snapshot import Snapshot
from foldcast.splitting import Fold, Plan, plan_folds, prepare_fold
from foldcast.stopping import STOP
from foldcast.tasks.step import say, step


@step(name="features", task_run_name="labels, features and leak checks")
def build_features(job: Job, snapshot: Snapshot, folder: Path) -> Dataset:
    dataset = build_dataset(job, snapshot, folder)
    say(f"{len(dataset.names)} features for {len(dataset.rows()):,} labelled rows passed the leak checks.")
    return dataset


@step(name="folds", task_run_name="folds")
def make_folds(dataset: Dataset, folder: Path) -> tuple[Plan, list[Fold]]:
    plan = plan_folds(dataset, folder)
    pairs = [(target, number) for target in range(len(dataset.recipe.targets)) for number in plan.numbers]
    with ThreadPoolExecutor(usable_cores(dataset.job.cores)) as pool:
        return plan, list(pool.map(lambda pair: prepare_fold(plan, *pair), pairs))


@step(name="fit", task_run_name="{name}")
def fit_one(name: str, fit: Any, threads: int) -> Fitted:
    return run_fit(fit.unquote() if isinstance(fit, quote) else fit, threads)


def run_fits(job: Job, fits: Sequence[Fit], progress: bool = True) -> list[Fitted]:
    """Run the fits, longest first, and return them in the order given."""
    cores = usable_cores(job.cores)
    threads = max(1, cores // len(fits))
    with _runner(job, cores) as runner:
        # quote() keeps Prefect from walking every field of a fit in search of futures.
        futures = {
            number: runner.submit(fit_one, {"name": fit.name, "fit": quote(fit), "threads": threads})
            for number, fit in sorted(enumerate(fits), key=lambda pair: -pair[1].cost)
        }
        for done, future in enumerate(as_completed(list(futures.values())), start=1):
            fitted = future.result()
            if progress:
                outcome = "reused" if fitted.reused else f"{fitted.seconds:.1f} s"
                say(f"[{done}/{len(fits)}] {fitted.fit.name}: {outcome}")
        return [futures[number].result() for number in range(len(fits))]


@contextmanager
def _runner(job: Job, cores: int) -> Iterator[TaskRunner[Any]]:
    already_stopped = STOP.is_set()
    try:
        with ThreadPoolTaskRunner[Any](max_workers=cores) as runner:
            try:
                yield runner
            except BaseException:
                STOP.set()  # the runner waits for running fits as it closes
                raise
    finally:
        if not already_stopped:
            STOP.clear()
