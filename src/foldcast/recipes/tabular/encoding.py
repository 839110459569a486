"""Target encoding: a level, or a combination of levels, is replaced by its smoothed mean target.

A training row's mean comes from other inner folds of the training rows. A new row's comes from all of them.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldcast.folds import random_splits
from foldcast.recipes.base import Arrays, Target
from foldcast.recipes.tabular.combinations import choose, combined, level_hashes
from foldcast.rows import CLOCK

INNER_FOLDS = 10
SMOOTHING = 5.0
"""A level's mean is pulled towards the overall mean by this many rows."""
_MOST_CLASSES = 8
"""Only the commonest classes get a column for each level."""
_FEWEST_LEVELS = 3
"""A tree does all that can be done with two levels from their codes."""


@dataclass(frozen=True)
class TargetEncoder:
    categories: frozenset[str]
    """The features that hold codes."""
    budget: int = 0
    """The most combinations. With several classes, it is shared between them."""
    counts: bool = False
    group: str | None = None
    seed: int = 0

    def fit(
        self, x: np.ndarray, names: list[str], y: np.ndarray, target: Target, rows: pd.DataFrame
    ) -> tuple[Arrays, np.ndarray]:
        columns = np.flatnonzero([name in self.categories for name in names])
        hashes = level_hashes(x, columns)
        outcomes, titles = _outcomes(y, target)
        keys = [(at,) for at, own in enumerate(hashes) if len(pd.unique(own)) >= _FEWEST_LEVELS]
        keys += choose(hashes, outcomes, self.budget // len(titles), self.seed)
        inner = self._inner_folds(rows)
        fitted = {
            "columns": columns,
            "members": np.array([np.isin(np.arange(len(columns)), key) for key in keys], dtype=bool),
            "prior": outcomes.mean(axis=1),
        }
        added: list[str] = []
        encoded = np.empty((len(x), len(keys) * (len(titles) + self.counts)), dtype=np.float32)
        for number, key in enumerate(keys):
            levels, level = np.unique(combined(hashes, key), return_inverse=True)
            size = np.bincount(level)
            table = [_smoothed(np.bincount(level, own), size, own.mean()) for own in outcomes]
            own = [_out_of_fold(level, inner, outcome) for outcome in outcomes]
            if self.counts:
                table.append(size)
                own.append(size[level] - 1)  # a new row does not count itself either
            fitted |= {f"levels{number}": levels, f"table{number}": np.array(table, dtype=np.float32).T}
            encoded[:, len(added) : len(added) + len(own)] = np.transpose(own)
            name = " × ".join(names[columns[at]] for at in key)
            added += [f"{name} ({title})" for title in [*titles, *["count"] * self.counts]]
        return fitted | {"names": np.array(added, dtype=str)}, encoded

    def apply(self, fitted: Arrays, x: np.ndarray) -> np.ndarray:
        hashes = level_hashes(x, fitted["columns"])
        unseen = np.append(fitted["prior"], [0] * self.counts).astype(np.float32)
        encoded = np.empty((len(x), len(fitted["members"]), len(unseen)), dtype=np.float32)
        for number, members in enumerate(fitted["members"]):
            levels, wanted = fitted[f"levels{number}"], combined(hashes, np.flatnonzero(members))
            at = np.searchsorted(levels, wanted).clip(max=len(levels) - 1)
            encoded[:, number] = np.where(
                (levels[at] == wanted)[:, None], fitted[f"table{number}"][at], unseen
            )
        return encoded.reshape(len(x), len(fitted["names"]))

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
    # The prior is that of all training rows, so that an unseen level has one value here and at prediction.
    cell = level * INNER_FOLDS + inner
    total = np.bincount(level, outcome)[level] - np.bincount(cell, outcome)[cell]
    return _smoothed(total, np.bincount(level)[level] - np.bincount(cell)[cell], outcome.mean())
