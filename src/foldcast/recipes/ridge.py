"""Ridge regressions, fitted inside each training fold, whose forecasts the trees take as features.

Many weak effects that simply add up cost a tree one split each, and a linear model nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldcast.recipes.base import Arrays, Target
from foldcast.rows import CLOCK

_INNER_FOLDS, _STRETCHES = 5, 40
_OFFSET_PENALTY = 3.0
_SAMPLE_ROWS, _MOST_ROWS, _CHUNK_ROWS = 4_000, 50_000, 1_000


@dataclass(frozen=True)
class RidgeForecasts:
    """An `Encoder` for rows with a time."""

    outcomes: Callable[[np.ndarray], Arrays]
    """From the labels: what to regress on the features, under the name of each new feature."""
    penalty: float
    """On the slopes of standardised features. It is worth this many rows that show no effect."""
    code: str | None = None
    """A feature that numbers series from 0. Each series then gets an offset of its own."""

    def fit(
        self, x: np.ndarray, names: list[str], y: np.ndarray, target: Target, rows: pd.DataFrame
    ) -> tuple[Arrays, np.ndarray]:
        outcomes = self.outcomes(y)
        fitted = _scales(x, np.array([name == self.code for name in names]))
        # Neighbours in time share their labels' news, so they are held out together.
        clock = rows[CLOCK].to_numpy()
        edges = np.unique(np.quantile(clock, np.arange(_STRETCHES) / _STRETCHES, method="lower"))
        inner = np.searchsorted(edges, clock, side="right") % _INNER_FOLDS
        parts = [np.flatnonzero(inner == number) for number in range(_INNER_FOLDS)]
        series, random = _series(fitted, x), np.random.default_rng(0)
        cross, sums = [], []
        for own in parts:
            own = own[random.random(len(own)) < _MOST_ROWS / len(x)]
            standard = (_bounded(fitted, x[own]) - fitted["centre"]) / fitted["spread"]
            design = np.column_stack([standard, np.ones(len(own)), *(v[own] for v in outcomes.values())])
            cross.append(design.T @ design)
            sums.append(_sums_by(series[own], design, int(series.max()) + 1))

        def solved(without: list[int]) -> Arrays:
            totals = (np.delete(part, without, axis=0).sum(axis=0) for part in (cross, sums))
            return fitted | self._solve(fitted, *totals)

        forecasts = np.empty((len(x), len(outcomes)), dtype=np.float32)
        for number, own in enumerate(parts):
            forecasts[own] = self.apply(solved([number]), x[own])
        return solved([]) | {"names": np.array(list(outcomes))}, forecasts

    def apply(self, fitted: Arrays, x: np.ndarray) -> np.ndarray:
        series, offsets = _series(fitted, x), fitted["offsets"]
        forecasts = offsets[np.where(series < len(offsets), series, 0)]
        for start in range(0, len(x), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            forecasts[rows] += _bounded(fitted, x[rows]).astype(np.float64) @ fitted["slopes"]
        return forecasts.astype(np.float32)

    def _solve(self, scales: Arrays, cross: np.ndarray, sums: np.ndarray) -> Arrays:
        """From the cross-products of [features, 1, outcomes], and each series' sums of them.

        The offsets are eliminated first, so the system is no larger for thousands of series.
        """
        one = len(scales["centre"])
        means = sums / (sums[:, [one]] + _OFFSET_PENALTY)
        within = (cross - sums.T @ means)[: one + 1]
        penalty = np.diag(np.append(np.full(one, self.penalty), 1e-9))
        weights = np.linalg.solve(within[:, : one + 1] + penalty, within[:, one + 1 :])
        slopes = weights[:one] / scales["spread"][:, None]
        offsets = means[:, one + 1 :] - means[:, : one + 1] @ weights
        return {"slopes": slopes, "offsets": offsets + weights[one] - scales["centre"] @ slopes}


def _scales(x: np.ndarray, is_code: np.ndarray) -> Arrays:
    """An infinite spread leaves a feature out."""
    sample = pd.DataFrame(x[:: max(1, len(x) // _SAMPLE_ROWS)], dtype=float)
    low, high = sample.quantile([0.001, 0.999]).fillna(0).to_numpy(np.float32)
    return {
        "code": np.flatnonzero(is_code),
        "low": low,
        "high": high,
        "centre": sample.mean().fillna(0).to_numpy(np.float32),
        "spread": np.where((high > low) & ~is_code, sample.std(), np.inf),
    }


def _bounded(fitted: Arrays, x: np.ndarray) -> np.ndarray:
    """Clipped, so that a freak row cannot drag the line far, and with the mean for a missing value."""
    values = np.minimum(np.maximum(x, fitted["low"]), fitted["high"])
    np.copyto(values, fitted["centre"], where=np.isnan(values))
    return values


def _series(fitted: Arrays, x: np.ndarray) -> np.ndarray:
    """From 1. It is 0 for an unseen series, and for all rows where no feature numbers them."""
    return np.fmax(x[:, fitted["code"]] + 1, 0).sum(axis=1).astype(np.intp)


def _sums_by(series: np.ndarray, design: np.ndarray, count: int) -> np.ndarray:
    if count == 1:
        return design.sum(axis=0, keepdims=True)
    return np.column_stack([np.bincount(series, column, count) for column in design.T])
