"""The Python API. It does what the commands do, and imports each library only when a call needs it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import date
from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldcast import champion
from foldcast.errors import FoldcastError, JobError, as_foldcast_error
from foldcast.job import Booster, Job
from foldcast.jobfile import load_job, override
from foldcast.standing import Standing, standing
from foldcast.store import Store

if TYPE_CHECKING:
    import pandas as pd

    from foldcast.health import Monitored
    from foldcast.outcomes import Retrained
    from foldcast.predicting import Data
    from foldcast.publishing import Published
    from foldcast.research.comparison import Compared
    from foldcast.research.tuning import Tuned
    from foldcast.verdict import Verdict

PathLike = str | os.PathLike[str]
_GATE = ["foldcast.expectations.gate"]


def validate(job: PathLike, data: PathLike | None = None) -> Verdict:
    """Validate the job's data, or other `data`. Refused data gives a verdict whose `passed` is false."""
    try:
        return run_flow("validate", job, _GATE, data=os.fspath(data or ""))
    except FoldcastError as error:
        if verdict := getattr(error, "verdict", None):
            return verdict
        raise


def retrain(
    job: PathLike,
    *,
    models: Sequence[Booster] = (),
    folds: int | None = None,
    train_until: str | int | date | None = None,
    learning_rate: float | None = None,
    force: bool = True,
) -> Retrained:
    """Validate, train, blend, decide on promotion and publish. The keywords override the job for one run.

    Without `force`, unchanged data and settings train nothing. Refused data raises `Refused`.
    """
    spec = override(load_job(job), {"models": models} if models else {})
    boosters = [f"foldcast.models.{name}" for name in spec.models]
    return run_flow(
        "retrain",
        job,
        [*_GATE, *boosters] if force else [],
        models=spec.models if models else [],
        folds=folds or 0,
        cut_off="" if train_until is None else str(train_until),
        learning_rate=learning_rate or 0,
        force=force,
    )


def predict(
    job: PathLike | Job,
    data: Data,
    *,
    version: str | None = None,
    submission: bool = False,
) -> pd.DataFrame:
    """Score `data` with the champion, or another `version`: one row for each of its rows, in order.

    This starts no server and records nothing. `submission` keeps exactly a competition's columns.
    """
    spec = load_job(job)
    store = Store(spec.name)
    with as_foldcast_error():
        chosen = store.version(version) if version else store.champion()

        from foldcast.forecaster import Forecaster
        from foldcast.predicting import predict_data

        return predict_data(Forecaster(chosen, spec), data, submission)


def publish(job: PathLike) -> Published:
    """Run the predict flow: score the job's rows that have no forecast yet, and publish them."""
    return run_flow("predict", job)


def monitor(job: PathLike) -> Monitored:
    """Score the published forecasts whose labels are now known, and look for drift."""
    return run_flow("monitor", job, _GATE)


def tune(job: PathLike, *, trials: int | None = None, minutes: float | None = None) -> Tuned:
    """Search for better parameters, or run the job's grid, and judge the winner on held-out rows."""
    return run_flow("tune", job, _GATE, trials=trials or 0, minutes=minutes or 0)


def compare(
    job: PathLike,
    *,
    models: Sequence[str] = (),
    variants: Sequence[str] = (),
    shuffled: bool = False,
    explain: bool = True,
) -> Compared:
    """Rank models and variants on identical folds, explain the features, and ask if the forecast pays."""
    return run_flow(
        "compare",
        job,
        _GATE,
        models=list(models),
        variants=list(variants),
        shuffled=shuffled,
        explain=explain,
    )


def status(job: PathLike | Job) -> Standing:
    """The job's versions, their scores and the champion."""
    return standing(Store(load_job(job).name))


def promote(job: PathLike | Job, version: str | None = None) -> str:
    """Make a version, by default the newest, the champion. Returns a sentence that says so."""
    spec = load_job(job)
    store = Store(spec.name)
    return _indexed(spec, champion.promote(store, version))


def rollback(job: PathLike | Job, version: str | None = None, *, lift: bool = False) -> str:
    """Go back to the previous champion, or to `version`, and hold it. With `lift`, only end the hold."""
    spec = load_job(job)
    store = Store(spec.name)
    return _indexed(spec, champion.lift(store) if lift else champion.rollback(store, version))


def _indexed(job: Job, text: str) -> str:
    from foldcast.reports.index import write_index

    write_index(Store(job.name), job.simulated)
    return text


def run_flow(name: str, job: PathLike, preload: Sequence[str] = (), /, **parameters: Any) -> Any:
    """Run one of foldcast's flows on a Prefect server. `preload` is imported while an embedded one starts."""
    from foldcast.server.tracking import tracking

    path = str(load_job(job).file)

    def meanwhile() -> None:
        for module in (f"foldcast.flows.{name}", *preload):
            import_module(module)

    with as_foldcast_error(), tracking(meanwhile):
        from prefect.exceptions import ParameterTypeError

        try:
            return getattr(import_module(f"foldcast.flows.{name}"), name)(path, **parameters)
        except ParameterTypeError as error:
            raise JobError(f"{name}: {' '.join(str(error).split())}. Change that argument.") from None
