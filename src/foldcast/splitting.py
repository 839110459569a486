"""Cuts a dataset into folds, and prepares each (target, fold) once for all models."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldcast.dataset import CONTENT, END, PHASE, SCALE, SPARSE, Dataset
from foldcast.errors import DataError, JobError
from foldcast.fingerprint import fingerprint
from foldcast.folds import PurgedKFold, Split, WalkForward, random_splits, steady_period
from foldcast.job import FoldKind
from foldcast.recipes.base import Recipe
from foldcast.rows import CLOCK, WEIGHT, places

FINAL = 0
"""The number of walk-forward's refit on all rows, which validates nothing."""
FITTED, WATCHED, NEITHER = 0, 1, 2
_WATCHED_SHARE = 0.15


@dataclass(frozen=True)
class Plan:
    dataset: Dataset
    folder: Path
    kind: FoldKind
    numbers: list[int]
    leaky: bool
    """Whether the folds ignore the rows' time or groups, so that their score flatters."""
    embargo: int
    """In time steps."""

    def split(self, number: int) -> Split:
        return np.load(self.folder / f"train-{number}.npy"), np.load(self.folder / f"valid-{number}.npy")

    def serves(self, number: int) -> bool:
        """K-fold serves the average of its folds' models, and walk-forward its final refit."""
        return number == FINAL or FINAL not in self.numbers


@dataclass(frozen=True)
class Fold:
    """A reference to one target's rows in one fold."""

    plan: Plan
    target: int
    number: int
    names: list[str]
    """The dataset's features, then the encoder's."""
    train_rows: int
    train_key: str
    valid_key: str

    @property
    def folder(self) -> Path:
        return self.plan.folder / f"{self.target}-{self.number}"

    @property
    def encoder_file(self) -> Path:
        return self.folder / "encoder.npz"

    def array(self, name: str) -> np.ndarray:
        """`valid` or `train` (positions in the dataset), or the training rows' y, weight, phase or role."""
        return np.load(self.folder / f"{name}.npy", mmap_mode="r")

    def x(self, part: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Features of some of the `train` or `valid` rows."""
        x = np.asarray(self.plan.dataset.features()).take(self.array(part)[rows], axis=0)
        return np.hstack([x, self.array(f"encoded-{part}")[rows]]) if self.encoder_file.exists() else x


def plan_folds(dataset: Dataset, folder: Path) -> Plan:
    recipe, rows, settings = dataset.recipe, dataset.rows(), dataset.job.folds
    kind = settings.kind or recipe.fold_kind
    timed = kind in ("purged", "walk_forward")
    embargo = 0
    if timed:
        embargo, splits = _time_splits(recipe, rows, kind)
    else:
        splits = _random_splits(dataset, rows, kind)
    if len(splits) < 2 or any(not len(train) for train, _ in splits):
        raise DataError(
            f"{dataset.job.source}: the data spans too little time for {recipe.fold_count} {kind} folds. "
            "Add more history, or lower folds.k, folds.embargo or folds.period."
        )
    numbered = dict(enumerate(splits, start=1))
    if kind == "walk_forward":
        numbered[FINAL] = np.arange(len(rows)), np.arange(0)
    folder.mkdir(parents=True, exist_ok=True)
    for number, (train, valid) in numbered.items():
        np.save(folder / f"train-{number}.npy", train.astype(np.int32))
        np.save(folder / f"valid-{number}.npy", valid.astype(np.int32))
    leaky = not timed and (CLOCK in rows or (bool(recipe.group_column) and kind != "grouped"))
    return Plan(dataset, folder, kind, list(numbered), leaky, embargo)


def prepare_fold(plan: Plan, target: int, number: int) -> Fold:
    dataset, recipe, rows = plan.dataset, plan.dataset.recipe, plan.dataset.rows()
    labels = dataset.model_labels(target)
    usable = ~np.isnan(labels) & ~rows[SPARSE].to_numpy()
    train, valid = (part[usable[part]] for part in plan.split(number))
    if not len(train):
        raise DataError(
            f"{dataset.job.source}: fold {number} has no row labelled with {recipe.targets[target].name} to "
            "train on. Check that labels cover the whole of the data."
        )
    weight = rows[WEIGHT].to_numpy()[train] * recipe.emphasis(rows[SCALE].to_numpy()[train])
    y = labels[train] - (np.average(labels[train], weights=weight) if recipe.centred else 0)
    content = rows[CONTENT].to_numpy()
    trained = {
        "y": y.astype(np.float32),
        "weight": (weight / weight.mean()).astype(np.float32),
        "phase": (rows[PHASE].to_numpy()[train] % dataset.stride).astype(np.int16),
        "role": _roles(recipe, rows, train, number),
    }
    validated: dict[str, np.ndarray] = {}
    fitted: dict[str, Any] = {}
    if encoder := recipe.encoder:
        x = dataset.features()
        own = rows.take(train).reset_index(drop=True).assign(_watched=trained["role"] == WATCHED)
        fitted, trained["encoded-train"] = encoder.fit(
            x[train], dataset.names, y, recipe.targets[target], own
        )
        validated["encoded-valid"] = encoder.apply(fitted, x[valid])

    names = [*dataset.names, *map(str, fitted.get("names", []))]
    keys = fingerprint(content[train], *trained.values()), fingerprint(content[valid], *validated.values())
    fold = Fold(plan, target, number, names, len(train), *keys)
    fold.folder.mkdir(exist_ok=True)
    for name, array in (trained | validated | {"train": train, "valid": valid}).items():
        np.save(fold.folder / f"{name}.npy", array)
    if fitted:
        np.savez(fold.encoder_file, allow_pickle=False, **fitted)
    return fold


def _time_splits(recipe: Recipe, rows: pd.DataFrame, kind: FoldKind) -> tuple[int, list[Split]]:
    settings = recipe.job.folds
    if CLOCK not in rows:
        raise JobError(f"{recipe.job.source}: {kind} folds need rows with a time. Choose another folds.kind.")
    start, end = rows[CLOCK].to_numpy(), rows[END].to_numpy()
    if kind == "walk_forward":
        days = settings.period.total_seconds() / 86_400 if settings.period else None
        period = (
            max(1, round(days * recipe.day)) if days else steady_period(start, recipe.fold_count, recipe.day)
        )
        return 0, list(WalkForward(recipe.fold_count, period).split(start, end))
    embargo = settings.embargo
    if embargo is None:
        steps = np.count_nonzero(np.diff(start)) + 1
        embargo = max(recipe.horizon, min(recipe.lookback, int(steps) // 100))
    return embargo, list(PurgedKFold(recipe.fold_count, embargo * recipe.step).split(start, end))


def _random_splits(dataset: Dataset, rows: pd.DataFrame, kind: FoldKind) -> list[Split]:
    job, recipe = dataset.job, dataset.recipe
    strata = groups = None
    if kind == "grouped":
        column = recipe.group_column or recipe.series_column
        groups = pd.factorize(rows[column], use_na_sentinel=False)[0] if column else None
        if groups is None or groups.max() + 1 < recipe.fold_count:
            raise JobError(
                f"{job.source}: grouped folds need a group column with at least {recipe.fold_count} values. "
                "Name one, lower folds.k, or choose another folds.kind."
            )
    if kind == "stratified":
        labels = pd.Series(dataset.labels(0))
        if not recipe.targets[0].classes:
            labels = labels.rank(pct=True) * 10 // 1
        strata = labels.fillna(0).to_numpy(np.intp)
    return list(random_splits(len(rows), recipe.fold_count, job.seed, strata, groups))


def _roles(recipe: Recipe, rows: pd.DataFrame, train: np.ndarray, number: int) -> np.ndarray:
    """Training rows that early stopping may watch, so that it never needs the rows that score the fold."""
    if CLOCK in rows or recipe.group_column:
        place = places(recipe, rows)[train]
    else:
        place = np.random.default_rng([recipe.job.seed, number]).random(len(train))
    sample = np.sort(place[:: max(1, len(place) // 10_000)])
    first = sample[int((1 - _WATCHED_SHARE) * len(sample))]
    role = np.where(place >= first, WATCHED, FITTED).astype(np.int8)
    if END in rows:
        role[(place < first) & (rows[END].to_numpy()[train] >= first)] = NEITHER
    return role
