"""Target encoding: a level, or a combination of levels, is replaced by its smoothed mean target.

A training row's mean comes from other inner folds of the training rows. A new row's comes from all of them.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldcast.folds import random_splits
from foldcast.recipes.base import Arrays, Target
from foldcast.recipes.tabular.combinations import Key, choose, combined, level_hashes
from foldcast.rows import CLOCK

WATCHED = "_watched"
INNER_FOLDS = 5
_SILENT = INNER_FOLDS
"""The inner fold of the rows that early stopping watches. Were their labels in other rows' means, the trees
could learn them, and would stop far too late."""
SMOOTHING = 3.0
"""A level's mean is pulled towards the overall mean by this many rows."""
_MOST_CLASSES = 8
"""Only the commonest classes get a column for each level."""
MANY_LEVELS = 64
"""With fewer levels a count only names the level again."""


@dataclass(frozen=True)
class TargetEncoder:
    categories: frozenset[str]
    """The features that hold codes."""
    budget: int | None = None
    """The most combinations. None is plain: every single column, whatever it says, and no counts."""
    group: str | None = None
    seed: int = 0
    sparse: bool = False
    """Whether the table is mostly categories of many levels."""

    def fit(
        self, x: np.ndarray, names: list[str], y: np.ndarray, target: Target, rows: pd.DataFrame
    ) -> tuple[Arrays, np.ndarray]:
        columns = np.flatnonzero([name in self.categories for name in names])
        hashes = level_hashes(x, columns)
        outcomes, titles = _outcomes(y, target)
        keys: list[Key] = [(at,) for at in range(len(columns))]
        if self.budget is not None:
            keys = choose(hashes, outcomes, -(-self.budget // len(titles)), self.seed, self.sparse)
        inner, prior = self._inner_folds(rows), outcomes.mean(axis=1)
        if WATCHED in rows:
            inner[rows[WATCHED].to_numpy()] = _SILENT
        fitted = {
            "columns": columns,
            "members": np.array([np.isin(np.arange(len(columns)), key) for key in keys], dtype=bool),
        }
        added, encoded = [], []
        for number, key in enumerate(keys):
            levels, level = np.unique(combined(hashes, key), return_inverse=True)
            # One more place than there are levels: the last is for those that were never seen.
            size = np.bincount(level, minlength=len(levels) + 1)
            totals = (np.bincount(level, outcome, len(size)) for outcome in outcomes)
            table = [_smoothed(total, size, mean) for total, mean in zip(totals, prior, strict=True)]
            encoded += [_out_of_fold(level, inner, outcome).astype(np.float32) for outcome in outcomes]
            name = " × ".join(names[columns[at]] for at in key)
            added += [f"{name} ({title})" for title in titles]
            if self.budget is not None and len(levels) >= MANY_LEVELS:
                table.append(size)
                encoded.append((size[level] - 1).astype(np.float32))  # a new row is not counted either
                added.append(f"{name} (count)")
            fitted |= {f"levels{number}": levels, f"table{number}": np.array(table, dtype=np.float32).T}
        return fitted | {"names": np.array(added, dtype=str)}, np.column_stack([x[:, :0], *encoded])

    def apply(self, fitted: Arrays, x: np.ndarray) -> np.ndarray:
        hashes, encoded = level_hashes(x, fitted["columns"]), []
        for number, members in enumerate(fitted["members"]):
            levels, wanted = fitted[f"levels{number}"], combined(hashes, np.flatnonzero(members))
            at = np.searchsorted(levels, wanted).clip(max=len(levels) - 1)
            encoded.append(fitted[f"table{number}"][np.where(levels[at] == wanted, at, -1)])
        return np.hstack([x[:, :0], *encoded])

    def _inner_folds(self, rows: pd.DataFrame) -> np.ndarray:
        """Rows that the outer folds keep together stay together, or means would look better than they are."""
        together = CLOCK if CLOCK in rows else self.group
        units = rows[together].factorize(sort=True, use_na_sentinel=False)[0] if together else None
        if units is not None and together == CLOCK and units.max() > 0:
            return units * INNER_FOLDS // (units.max() + 1)
        groups = units if units is not None and units.max() > 0 else None
        k = min(INNER_FOLDS, len(rows) if groups is None else groups.max() + 1)
        inner = np.zeros(len(rows), dtype=np.intp)
        if k > 1:
            for number, (_, held) in enumerate(random_splits(len(rows), k, self.seed, groups=groups)):
                inner[held] = number
        return inner


def _outcomes(y: np.ndarray, target: Target) -> tuple[np.ndarray, list[str]]:
    """What is averaged, as (outcomes, rows), and a title for each."""
    if target.width <= 2:
        return y[None].astype(float), ["mean"]
    sizes = np.bincount(y.astype(np.intp), minlength=target.width)
    classes = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    return (y == classes[:, None]).astype(float), [f"share of {target.classes[at]}" for at in classes]


def _smoothed(total: np.ndarray, size: np.ndarray, prior: float) -> np.ndarray:
    return prior + (total - size * prior) / (size + SMOOTHING)


def _out_of_fold(level: np.ndarray, inner: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Each row's mean from the rows of its level in other inner folds. The _SILENT ones inform no row."""
    cell, cells = level * (_SILENT + 1) + inner, (level.max() + 1) * (_SILENT + 1)

    def elsewhere(values: np.ndarray | None) -> np.ndarray:
        sums = np.bincount(cell, values, cells).reshape(-1, _SILENT + 1)
        sums[:, _SILENT] = 0
        return sums.sum(axis=1)[level] - sums[level, inner]

    # The prior is that of all training rows, so that an unseen level has one value here and at prediction.
    return _smoothed(elsewhere(outcome), elsewhere(None), outcome.mean())
