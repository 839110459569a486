"""Splits rows into folds.

Time is an integer clock. A row starts at `start` and its label is known at `end`. The purge drops training
rows whose label overlaps a validation label. The embargo also drops those just after the block, whose
features still remember it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

Split = tuple[np.ndarray, np.ndarray]
"""The positions of a fold's training rows and of its validation rows."""


@dataclass(frozen=True)
class PurgedKFold:
    """K contiguous blocks with about equally many rows, each validated by a model of all the others."""

    k: int
    embargo: int = 0

    def split(self, start: np.ndarray, end: np.ndarray) -> Iterator[Split]:
        edges = np.sort(start)[np.arange(1, self.k) * len(start) // self.k]
        block = np.searchsorted(edges, start, side="right")
        for number in range(self.k):
            valid = np.flatnonzero(block == number)
            if len(valid):
                apart = (end < start[valid].min()) | (start > end[valid].max() + self.embargo)
                yield np.flatnonzero(apart), valid


@dataclass(frozen=True)
class WalkForward:
    """The last K blocks, each validated by a model of all that was known before it.

    Blocks start at multiples of `period`, so new rows leave the closed folds as they were.
    """

    k: int
    period: int

    def split(self, start: np.ndarray, end: np.ndarray) -> Iterator[Split]:
        block = start // self.period
        for number in np.unique(block)[1:][-self.k :]:
            yield np.flatnonzero(end < number * self.period), np.flatnonzero(block == number)


def steady_period(start: np.ndarray, k: int, unit: int) -> int:
    """The longest `unit` × a power of two that fits K + 1 times. It changes only when history doubles."""
    # Measured on the middle of the rows, so that a stray time or a sparse early history cannot stretch it.
    early, late = np.quantile(start, [0.1, 0.9])
    longest = (late - early) / 0.8 / (k + 1)
    return max(1, int(unit * 2.0 ** np.floor(np.log2(max(longest, 1) / unit))))


def random_splits(
    rows: int, k: int, seed: int, strata: np.ndarray | None = None, groups: np.ndarray | None = None
) -> Iterator[Split]:
    """Folds that ignore time: whole groups, evenly spread strata, or plain shuffled rows."""
    from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

    positions = np.arange(rows)
    if groups is not None:
        return GroupKFold(k, shuffle=True, random_state=seed).split(positions, groups=groups)
    if strata is not None:
        sizes = np.bincount(strata)
        # A class with fewer rows than folds cannot be spread, and joins the largest.
        strata = np.where(sizes[strata] < k, sizes.argmax(), strata)
        return StratifiedKFold(k, shuffle=True, random_state=seed).split(positions, strata)
    return KFold(k, shuffle=True, random_state=seed).split(positions)
