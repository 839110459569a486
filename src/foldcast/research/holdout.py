"""Folds for tuning: K folds of the earlier rows to search on, and one of the last rows to judge on."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from foldcast.dataset import END, Dataset
from foldcast.errors import DataError
from foldcast.evaluation import OutOfFold
from foldcast.folds import Split
from foldcast.jobfile import override
from foldcast.rows import places, take
from foldcast.splitting import FINAL, Plan, plan_folds

HELD_OUT_SHARE = 0.25


@dataclass(frozen=True)
class _Part(Dataset):
    """As much of a dataset of some rows as planning its folds needs."""

    kept: np.ndarray

    def rows(self) -> pd.DataFrame:
        return take(super().rows(), self.kept)

    def labels(self, target: int) -> np.ndarray:
        return super().labels(target)[self.kept]


@dataclass(frozen=True)
class TuningPlan(Plan):
    """Its last fold trains on all the search's rows, and validates those that the search never sees."""

    @property
    def judge(self) -> int:
        return self.numbers[-1]

    def split(self, number: int) -> Split:
        searched = np.load(self.folder / "searched.npy")
        if number == self.judge:
            return searched, np.load(self.folder / "held-out.npy")
        train, valid = super().split(number)
        return searched[train], searched[valid]


def plan_tuning(dataset: Dataset, folder: Path) -> TuningPlan:
    """Hold out the last rows in time, else whole groups, else random rows. The folds are never leaky."""
    job, rows = dataset.job, dataset.rows()
    place = places(dataset.recipe, rows)
    first = np.sort(place)[int((1 - HELD_OUT_SHARE) * len(place))]
    searched = np.flatnonzero((rows[END].to_numpy() if END in rows else place) < first)
    if len(searched) < 4 * dataset.recipe.fold_count:
        raise DataError(
            f"{job.source}: only {len(searched)} rows are left to search on once the last "
            f"{HELD_OUT_SHARE:.0%} are held out. Add more history, or lower folds.k."
        )
    part = _Part(**vars(dataset), kept=searched)
    inner = plan_folds(part, folder)
    for kind in (None, "purged"):  # a recipe's own folds can be leaky too, by one of its options
        if inner.leaky:
            inner = plan_folds(replace(part, job=override(job, {"folds": {"kind": kind}})), folder)
    np.save(folder / "searched.npy", searched)
    np.save(folder / "held-out.npy", np.flatnonzero(place >= first))
    numbers = [number for number in inner.numbers if number != FINAL]
    return replace(TuningPlan(**vars(inner)), dataset=dataset, numbers=[*numbers, numbers[-1] + 1])


def in_fold(result: OutOfFold, number: int) -> OutOfFold:
    own = result.fold == number
    parts = {name: getattr(result, name)[own] for name in ("rows", "fold", "y", "weight")}
    return replace(result, **parts, forecasts={name: f[own] for name, f in result.forecasts.items()})
