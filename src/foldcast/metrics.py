"""Metrics, each written as sums over rows and a function of those sums.

Sums add up, so one pass over the rows gives the score of any fold, asset, day or bootstrap resample.
A forecast is always two-dimensional: one column for a value, or one probability for each class.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np


class Metric:
    name: str
    title: str
    higher_is_better = False
    chance: float | None = None
    """The naive baseline's score, where it is known without looking at data."""
    suspicious: float | None = None
    """A score beyond this is more likely a leak than skill."""
    companion: Metric | None = None
    """Reported beside this metric for each series."""
    has_factors = False
    """Whether `fit_factors` does anything."""

    @property
    def sign(self) -> int:
        """Multiplies a score so that more is better."""
        return 1 if self.higher_is_better else -1

    def terms(self, y: np.ndarray, forecast: np.ndarray) -> Iterator[np.ndarray]:
        """What each row adds to each sum, before weighting."""
        raise NotImplementedError

    def sums(
        self, y: np.ndarray, forecast: np.ndarray, weight: np.ndarray, group: np.ndarray, groups: int
    ) -> np.ndarray:
        """One row for each group: its total weight, then each term's weighted sum."""
        terms = (weight * term for term in self.terms(y, np.asarray(forecast, dtype=np.float64)))
        totals = [np.bincount(group, term, groups) for term in terms]
        return np.stack([np.bincount(group, weight, groups), *totals], axis=-1)

    def from_sums(self, sums: np.ndarray) -> np.ndarray:
        """The score, over the last axis. NaN where there is no weight."""
        return _ratio(sums[..., 1], sums[..., 0], np.nan)

    def score(self, y: np.ndarray, forecast: np.ndarray, weight: np.ndarray | None = None) -> float:
        weight = np.ones(len(y)) if weight is None else weight
        sums = self.sums(y, forecast.reshape(len(y), -1), weight, np.zeros(len(y), dtype=np.intp), 1)
        return float(self.from_sums(sums[0]))

    def fit_factors(self, y: np.ndarray, forecast: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """A factor for each forecast column that improves the score: class thresholds, or a shrink."""
        return np.ones(forecast.shape[1])

    def details(self, y: np.ndarray, forecast: np.ndarray) -> dict[str, Any]:
        """Further figures for the report."""
        return {}


class MeanSquaredError(Metric):
    name, title = "mse", "MSE"

    def terms(self, y: np.ndarray, forecast: np.ndarray) -> Iterator[np.ndarray]:
        yield (y - forecast[:, 0]) ** 2


class RootMeanSquaredError(MeanSquaredError):
    name, title = "rmse", "RMSE"

    def from_sums(self, sums: np.ndarray) -> np.ndarray:
        return np.sqrt(super().from_sums(sums))


class Correlation(Metric):
    """Weighted Pearson correlation. A constant forecast scores 0."""

    name, title = "correlation", "weighted correlation"
    higher_is_better = True
    chance = 0.0
    suspicious = 0.15
    companion = MeanSquaredError()

    def terms(self, y: np.ndarray, forecast: np.ndarray) -> Iterator[np.ndarray]:
        x = forecast[:, 0]
        yield from (x, y)
        yield x * x
        yield y * y
        yield x * y

    def from_sums(self, sums: np.ndarray) -> np.ndarray:
        total, x, y, xx, yy, xy = np.moveaxis(sums, -1, 0)
        spread_x, spread_y = total * xx - x * x, total * yy - y * y
        varies = (spread_x > 1e-10 * total * xx) & (spread_y > 1e-10 * total * yy)
        scale = np.sqrt(np.where(varies, spread_x * spread_y, 0.0))
        return np.where(total > 0, _ratio(total * xy - x * y, scale, 0.0), np.nan)


class MeanAbsolutePercentageError(Metric):
    """In percent. Undefined for a zero target, so a recipe must leave such rows unlabelled."""

    name, title = "mape", "MAPE %"
    has_factors = True

    def terms(self, y: np.ndarray, forecast: np.ndarray) -> Iterator[np.ndarray]:
        yield 100 * np.abs(forecast[:, 0] / y - 1)

    def fit_factors(self, y: np.ndarray, forecast: np.ndarray, weight: np.ndarray) -> np.ndarray:
        # The error of c × forecast is |c − ratio| / ratio, which a weighted median minimises.
        ratio = y / forecast[:, 0]
        return np.array([np.quantile(ratio, 0.5, weights=weight / ratio, method="inverted_cdf")])


class LogLoss(Metric):
    name, title = "log_loss", "log loss"

    def terms(self, y: np.ndarray, forecast: np.ndarray) -> Iterator[np.ndarray]:
        yield -np.log(np.maximum(forecast[np.arange(len(y)), y.astype(np.intp)], 1e-15))

    def details(self, y: np.ndarray, forecast: np.ndarray) -> dict[str, Any]:
        if forecast.shape[1] > 2:
            return {"confusion": _confusion(y, forecast).tolist()}
        from sklearn.metrics import roc_auc_score

        return {"auc": float(roc_auc_score(y, forecast[:, 1]))} if y.min() < y.max() else {}


class MacroF1(Metric):
    """The mean F1 of the classes that occur among the labels or the forecasts."""

    name, title = "macro_f1", "macro-F1"
    has_factors = True
    higher_is_better = True

    def sums(
        self, y: np.ndarray, forecast: np.ndarray, weight: np.ndarray, group: np.ndarray, groups: int
    ) -> np.ndarray:
        cells = forecast.shape[1] ** 2
        cell = group * cells + y.astype(np.intp) * forecast.shape[1] + forecast.argmax(axis=1)
        return np.bincount(cell, weight, groups * cells).reshape(groups, cells)

    def from_sums(self, sums: np.ndarray) -> np.ndarray:
        classes = round(sums.shape[-1] ** 0.5)
        confusion = sums.reshape(*sums.shape[:-1], classes, classes)
        involved = confusion.sum(axis=-1) + confusion.sum(axis=-2)
        f1 = _ratio(2 * np.diagonal(confusion, axis1=-2, axis2=-1), involved, 0.0)
        return _ratio(f1.sum(axis=-1), (involved > 0).sum(axis=-1), np.nan)

    def fit_factors(self, y: np.ndarray, forecast: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Coordinate ascent on a log offset for each class, trying a whole grid of offsets in one pass."""
        label, logs = y.astype(np.intp), np.log(np.maximum(forecast, 1e-9))
        classes = logs.shape[1]
        grid, step = np.linspace(-4, 4, 161, retstep=True)
        offsets = np.zeros(classes)
        for moved in [*range(classes)] * 2:
            rivals = logs + offsets
            rivals[:, moved] = -np.inf
            rival = rivals.argmax(axis=1)
            needed = rivals[np.arange(len(label)), rival] - logs[:, moved]
            wins_from = np.clip(np.floor((needed - grid[0]) / step) + 1, 0, len(grid)).astype(np.intp)
            cell = (wins_from * classes + label) * classes + rival
            counts = np.bincount(cell, weight, (len(grid) + 1) * classes**2).reshape(-1, classes, classes)
            won = counts.cumsum(axis=0)
            confusion = won[-1] - won[:-1]
            confusion[:, :, moved] = won[:-1].sum(axis=2)
            scores = self.from_sums(confusion.reshape(len(grid), -1))
            # The score is jagged in the offset, and its smoothed peak carries over better to new rows.
            scores = np.convolve(np.pad(scores, 2, "edge"), np.array([1, 2, 3, 2, 1]) / 9, "valid")
            offsets[moved] = grid[np.argmax(scores - 1e-9 * np.abs(grid))]
        return np.exp(offsets)

    def details(self, y: np.ndarray, forecast: np.ndarray) -> dict[str, Any]:
        return {"confusion": _confusion(y, forecast).tolist()}


METRICS = {
    metric.name: metric
    for metric in (Correlation(), RootMeanSquaredError(), MeanAbsolutePercentageError(), LogLoss(), MacroF1())
}


def _confusion(y: np.ndarray, forecast: np.ndarray) -> np.ndarray:
    """Counts with the true class in rows and the forecast class in columns."""
    classes = forecast.shape[1]
    cell = y.astype(np.intp) * classes + forecast.argmax(axis=1)
    return np.bincount(cell, minlength=classes**2).reshape(classes, classes)


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise), where=bottom > 0)
