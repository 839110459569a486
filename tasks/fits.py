"""Features, folds and fits. One task for each target, model and fold, as many at once as there are cores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from prefect.futures import as_completed
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from foldcast.cores import side_by_side, usable_cores
from foldcast.dataset import Dataset, build_dataset
from foldcast.device import gpu_fault, gpu_turn, refuse_gpu
from foldcast.fitting import Fit, Fitted, run_fit
from foldcast.job import Job
from foldcast.snapshot import Snapshot
from foldcast.splitting import Fold, Plan, plan_folds, prepare_fold
from foldcast.stopping import STOP, raise_if_stopped
from foldcast.tasks import cluster
from foldcast.tasks.step import say, step

_Venue = tuple[TaskRunner[Any], Callable[[Fit], Fitted]]
"""What runs the fit tasks, and the function that each calls."""


@step(name="features", task_run_name="labels, features and leak checks")
def build_features(job: Job, snapshot: Snapshot, folder: Path) -> Dataset:
    dataset = build_dataset(job, snapshot, folder)
    say(f"{len(dataset.names)} features for {len(dataset.rows()):,} labelled rows passed the leak checks.")
    return dataset


@step(name="folds", task_run_name="folds")
def make_folds(dataset: Dataset, folder: Path) -> tuple[Plan, list[Fold]]:
    plan = plan_folds(dataset, folder)
    return plan, prepare_folds(plan)


def prepare_folds(plan: Plan) -> list[Fold]:
    """Every target's every fold, side by side."""
    dataset = plan.dataset
    pairs = [(target, number) for target in range(len(dataset.recipe.targets)) for number in plan.numbers]
    return side_by_side(lambda pair: prepare_fold(plan, *pair), pairs, dataset.job.cores)


def check_hardware(job: Job) -> None:
    """Refuse a device or cluster that cannot work. Call it before any work is done."""
    if job.cluster:
        cluster.require_dask(job)
    if job.device == "cuda" and job.cluster in (None, cluster.LOCAL):
        refuse_gpu(job, gpu_fault())


def run_fits(job: Job, fits: Sequence[Fit], progress: bool = True) -> list[Fitted]:
    """Run the fits, longest first, and return them in the order given."""
    check_hardware(job)
    with (_on_cluster if job.cluster else _on_threads)(job, fits) as (runner, train):
        # A partial keeps Prefect from walking every field of a fit in search of futures.
        futures = {
            number: runner.submit(fit_one, {"name": fit.name, "work": partial(train, fit)})
            for number, fit in sorted(enumerate(fits), key=lambda pair: -pair[1].cost)
        }
        for done, future in enumerate(as_completed(list(futures.values())), start=1):
            fitted = future.result()
            if progress:
                outcome = "reused" if fitted.reused else f"{fitted.seconds:.1f} s"
                say(f"[{done}/{len(fits)}] {fitted.fit.name}: {outcome}")
        return [futures[number].result() for number in range(len(fits))]


@step(name="fit", task_run_name="{name}")
def fit_one(name: str, work: Callable[[], Fitted]) -> Fitted:
    return work()


def _train(fit: Fit, threads: int = 1) -> Fitted:
    with gpu_turn(fit.setup.device, fit.model, fit.fold.plan.folder):
        return run_fit(fit, threads)


@contextmanager
def _on_threads(job: Job, fits: Sequence[Fit]) -> Iterator[_Venue]:
    cores = usable_cores(job.cores)
    with _threads(cores) as runner:
        yield runner, partial(_train, threads=max(1, cores // len(fits)))


@contextmanager
def _on_cluster(job: Job, fits: Sequence[Fit]) -> Iterator[_Venue]:
    """Workers on this machine run the Prefect tasks themselves. Others may have no route to the Prefect
    server and are not given its password, so each task runs here and waits for its fit on the cluster."""
    with cluster.opened(job, fits[0].fold.plan.folder) as dask:
        if dask.nearby:
            yield dask.runner, _train
            return
        client = dask.runner.client

        def relay(fit: Fit) -> Fitted:
            raise_if_stopped()
            return client.submit(_train, fit, pure=False).result()

        with _threads(dask.slots, on_stop=partial(cluster.cancel_all, client)) as runner:
            yield runner, relay


@contextmanager
def _threads(count: int, on_stop: Callable[[], None] = lambda: None) -> Iterator[TaskRunner[Any]]:
    already_stopped = STOP.is_set()
    try:
        with ThreadPoolTaskRunner[Any](max_workers=count) as runner:
            try:
                yield runner
            except BaseException:
                STOP.set()  # the runner waits for running fits as it closes
                on_stop()
                raise
    finally:
        if not already_stopped:
            STOP.clear()
