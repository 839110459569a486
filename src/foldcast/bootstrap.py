"""Intervals by resampling whole blocks of rows, because neighbours in time are not independent."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from foldcast.metrics import Metric

RESAMPLES = 1000
_FEWEST_BLOCKS, _MOST_BLOCKS = 5, 100
_HORIZONS_IN_A_BLOCK = 8


@dataclass(frozen=True)
class Score:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4g} (95%: {self.low:.4g} to {self.high:.4g})"


@dataclass(frozen=True)
class Blocks:
    """Rows cut into blocks, with the resamples drawn once so that any two forecasts are paired."""

    of_row: np.ndarray
    draws: np.ndarray
    """How often each resample takes each block. The first takes each once: it is the sample itself."""
    crossed: bool = False
    """Whether each fold's rows also trained the other folds' models.

    Chance agreement between two folds then enters the score twice, once in each direction, which doubles
    its variance where signal is weak. Resampling forecasts cannot see that, so intervals widen by √2.
    """

    @classmethod
    def of(cls, place: np.ndarray, count: int, seed: int = 0, crossed: bool = False) -> Self:
        """Cut rows into `count` blocks of about equal size. Rows with the same `place` stay together."""
        ordered = np.sort(place)
        edges = np.unique(ordered[np.arange(1, count) * len(place) // count])
        edges = edges[edges > ordered[0]]
        return cls(np.searchsorted(edges, place, side="right"), _draws(len(edges) + 1, seed), crossed)

    def resample(
        self,
        metric: Metric,
        y: np.ndarray,
        forecast: np.ndarray,
        weight: np.ndarray,
        rows: np.ndarray | slice = slice(None),
    ) -> np.ndarray:
        """The score in each resample, for arrays that hold just `rows`; fit to average or subtract."""
        sums = metric.sums(y, forecast, weight, self.of_row[rows], self.draws.shape[1])
        return metric.from_sums(self.draws @ sums)

    def interval(self, resampled: np.ndarray) -> Score:
        score, factor = _interval(resampled, self.draws.shape[1]), 2**0.5 if self.crossed else 1.0
        return Score(
            score.value, *(score.value + factor * (end - score.value) for end in (score.low, score.high))
        )


def block_count(clock: np.ndarray | None, horizon: int) -> int:
    """As many blocks as leave each one several label horizons long. `horizon` is in time steps."""
    if clock is None:
        return _MOST_BLOCKS
    steps = np.count_nonzero(np.diff(np.sort(clock))) + 1
    return int(np.clip(steps // max(1, _HORIZONS_IN_A_BLOCK * horizon), _FEWEST_BLOCKS, _MOST_BLOCKS))


def scores_by_group(
    metric: Metric, y: np.ndarray, forecast: np.ndarray, weight: np.ndarray, group: np.ndarray, count: int
) -> list[Score]:
    """A score for each of the codes 0, 1, … in `group`, each resampled in `count` runs of its own rows."""
    sizes = np.bincount(group)
    rank = np.empty(len(group), dtype=np.intp)
    small = group.astype(np.min_scalar_type(len(sizes)))  # a radix sort, for up to 65,535 groups
    rank[np.argsort(small, kind="stable")] = np.arange(len(group)) - np.repeat(sizes.cumsum() - sizes, sizes)
    sums = metric.sums(y, forecast, weight, group * count + rank * count // sizes[group], len(sizes) * count)
    draws = _draws(count, seed=0)
    return [_interval(metric.from_sums(draws @ own), count) for own in sums.reshape(len(sizes), count, -1)]


def _draws(count: int, seed: int) -> np.ndarray:
    drawn = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.vstack([np.ones(count), drawn])


def _interval(resampled: np.ndarray, count: int) -> Score:
    value, others = float(resampled[0]), resampled[1:][np.isfinite(resampled[1:])]
    if count < 2 or not len(others):
        return Score(value, np.nan, np.nan)
    # Plain percentiles are too narrow with few blocks; Student's t says how far to widen them.
    tail = special.ndtr(np.sqrt(count / (count - 1)) * special.stdtrit(count - 1, 0.025))
    low, high = np.quantile(others, [tail, 1 - tail])
    return Score(value, min(float(low), value), max(float(high), value))
