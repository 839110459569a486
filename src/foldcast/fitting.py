"""One fit: a model for one target and fold.

A fit is keyed by its rows, labels, parameters, seed and code, and kept under that key. That one mechanism
gives resumption after a crash, reuse between runs, and work on a cluster.
"""

import os
import time
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from foldcast.errors import FoldcastError
from foldcast.files import atomic, checksum, read_json, remove, to_json
from foldcast.fingerprint import code_fingerprint, fingerprint
from foldcast.job import BOOSTERS, Job
from foldcast.models import MODELS, model_class
from foldcast.models.base import Model, Sample, Setup, resolve
from foldcast.per_series import SERIES, PerSeries, load_model
from foldcast.splitting import FINAL, FITTED, WATCHED, Fold
from foldcast.stopping import raise_if_stopped
from foldcast.store import Store

_FEWEST_WATCHED = 10
_PREDICTED_AT_ONCE = 100_000


@dataclass(frozen=True)
class Fit:
    fold: Fold
    model: str
    setup: Setup
    phase: int
    """Which of the dataset's strided time steps it trains on."""
    folder: Path

    @property
    def name(self) -> str:
        targets = self.fold.plan.dataset.recipe.targets
        parts = [targets[self.fold.target].name] if len(targets) > 1 else []
        return " · ".join(
            [*parts, self.model, "final" if self.fold.number == FINAL else f"fold {self.fold.number}"]
        )

    @property
    def cost(self) -> float:
        """For starting the longest fits first."""
        work = self.fold.train_rows * self.setup.params["rounds"] * max(1, self.setup.classes - 1)
        return work * model_class(self.model).cost

    @property
    def forecast_file(self) -> Path:
        return self.folder / f"forecast-{self.fold.valid_key}.npy"


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    reused: bool
    kind: str
    """The model that was really fitted: the naive one, where the fold had nothing to learn."""
    file: str
    checksum: str
    rounds: int
    seconds: float
    importance: list[float]

    @property
    def path(self) -> Path:
        return self.fit.folder / self.file

    def model(self) -> Model:
        return load_model(self.kind, self.path)

    def forecast(self) -> np.ndarray:
        """For the fold's validation rows, in the models' own unit."""
        return np.load(self.fit.forecast_file)


def plan_fit(fold: Fold, model: str, job: Job | None = None) -> Fit:
    """The fit that the job asks for. Another `job` may lend its params, native, seed and device."""
    dataset = fold.plan.dataset
    recipe, job = dataset.recipe, job or dataset.job
    defaults = recipe.params(model, fold.train_rows // dataset.stride, len(fold.names))
    setup = Setup(
        classes=len(recipe.targets[fold.target].classes),
        params=resolve(defaults, job.params),
        native=recipe.native(model) | dict(job.native).get(model, {}),  # type: ignore[call-overload]
        categories=tuple(i for i, name in enumerate(fold.names) if name in recipe.native_categories),
        seed=job.seed,
        device=job.device,
    )
    # Each fit takes other time steps, so that together they see them all. A walk-forward fold's number
    # changes as the data grows, so it cannot take part.
    turn = 0 if fold.plan.kind == "walk_forward" else fold.number * len(BOOSTERS)
    phase = (turn + list(MODELS).index(model)) % dataset.stride
    key = fingerprint(fold.train_key, phase, model, setup, _code(model))
    return Fit(fold, model, setup, phase, Store(dataset.job.name).fit_cache / key)


def run_fit(fit: Fit, threads: int = 1) -> Fitted:
    """Train the model and forecast the fold's validation rows, unless that has been done."""
    raise_if_stopped()
    model = None
    if not _is_whole(fit):
        remove(fit.folder)
        model = _train_and_keep(fit, threads)
    fitted = Fitted(fit, reused=model is None, **read_json(fit.folder / "fit.json"))
    if not fit.forecast_file.exists():
        model = model or fitted.model()
        forecast = np.empty((len(fit.fold.array("valid")), fit.setup.classes or 1), dtype=np.float32)
        for start in range(0, len(forecast), _PREDICTED_AT_ONCE):
            rows = slice(start, start + _PREDICTED_AT_ONCE)
            forecast[rows] = model.predict(fit.fold.x("valid", rows), threads)
        for outdated in fit.folder.glob("forecast-*"):
            remove(outdated)
        with atomic(fit.forecast_file) as partial:
            np.save(partial, forecast)
    os.utime(fit.folder)  # retention keeps what was used last
    return fitted


def training_sample(fit: Fit) -> tuple[Sample, np.ndarray]:
    """The fit's rows, and each one's role in early stopping."""
    fold = fit.fold
    rows = np.flatnonzero(fold.array("phase") == fit.phase)
    if not len(rows):  # times that are all multiples of the stride
        rows = np.arange(fold.train_rows)
    return Sample(fold.x("train", rows), fold.array("y")[rows], fold.array("weight")[rows]), fold.array(
        "role"
    )[rows]


def _train_and_keep(fit: Fit, threads: int) -> Model:
    started = time.perf_counter()
    sample, role = training_sample(fit)
    kind = fit.model if _learnable(sample) else "naive"

    def train(rows: np.ndarray, given: Sample, setup: Setup) -> Model | None:
        own = given.take(rows)
        return _train(model_class(kind), own, role[rows], setup, threads) if _learnable(own) else None

    try:
        model: Any
        if fit.fold.plan.dataset.job.per_series and kind != "naive":
            model = PerSeries.fit(train, sample, fit.setup, fit.fold.names.index(SERIES))
        else:
            model = _train(model_class(kind), sample, role, fit.setup, threads)
    except FoldcastError, OSError, MemoryError:
        raise
    except Exception as error:
        raise FoldcastError(
            f"{fit.fold.plan.dataset.job.source}: {fit.name} failed: {str(error).splitlines()[0]}. "
            "Check the job's params and native settings."
        ) from error
    with atomic(fit.folder, keep_existing=True) as partial:
        partial.mkdir()
        path = partial / f"model{model.suffix}"
        model.save(path)
        record = {
            "kind": kind,
            "file": path.name,
            "checksum": checksum(path),
            "rounds": model.rounds,
            "importance": model.importance(),
            "seconds": time.perf_counter() - started,
        }
        (partial / "fit.json").write_text(to_json(record), encoding="utf-8")
    return model


def _train(kind: type[Model], sample: Sample, role: np.ndarray, setup: Setup, threads: int) -> Model:
    """With patience, find the number of rounds on part of the training rows, then fit on all of them."""
    if setup.params["patience"]:
        inner, watch = sample.take(role == FITTED), sample.take(role == WATCHED)
        if len(watch.y) >= _FEWEST_WATCHED and _learnable(inner):
            rounds = kind.fit(inner, setup, threads, watch).rounds * len(sample.y) / len(inner.y)
            setup = replace(
                setup, params=setup.params | {"rounds": min(round(rounds), setup.params["rounds"])}
            )
    return kind.fit(sample, setup, threads)


def _learnable(sample: Sample) -> bool:
    """Whether the labels vary, and some feature does."""
    if len(sample.y) < 2 or sample.y.min() == sample.y.max():
        return False
    return any(np.fmin.reduce(column) < np.fmax.reduce(column) for column in sample.x.T)


def _is_whole(fit: Fit) -> bool:
    try:
        record = read_json(fit.folder / "fit.json")
        return checksum(fit.folder / record["file"]) == record["checksum"]
    except FileNotFoundError, ValueError:
        return False


@cache
def _code(model: str) -> tuple[str, str]:
    return version(model_class(model).library), code_fingerprint("fitting.py", "per_series.py", "models/*.py")
