"""A ridge regression with an offset for each product, whose forecast the trees take as a feature.

In logs the afternoon is nearly linear in the morning, which trees approximate badly from few rows, and
each product has its own usual close.
"""

import numpy as np
import pandas as pd

from foldcast.recipes.base import Arrays, Target
from foldcast.recipes.days import DATE

PRODUCT_CODE = "product"
"""The feature that numbers the products seen in training."""

_INNER_FOLDS = 7
_SLOPE_PENALTY, _OFFSET_PENALTY = 30.0, 3.0
"""Each is worth that many rows which show no effect."""
_SAMPLE_ROWS = 20_000


class LinearForecast:
    def fit(
        self, x: np.ndarray, names: list[str], y: np.ndarray, target: Target, rows: pd.DataFrame
    ) -> tuple[Arrays, np.ndarray]:
        is_code = np.array(names) == PRODUCT_CODE
        sample = pd.DataFrame(x[:: max(1, len(x) // _SAMPLE_ROWS), ~is_code], dtype=float)
        low, high = sample.quantile([0.001, 0.999]).fillna(0).to_numpy()
        fitted = {
            "names": np.array(["linear_forecast"]),
            "is_code": is_code,
            "low": low,
            "high": high,
            "centre": sample.mean().fillna(0).to_numpy(),
            "spread": np.where(high > low, sample.std(), np.inf),
        }
        product = _products(fitted, x)
        products = int(product.max()) + 1
        # Whole dates stay together, as a date's rows share its news.
        date = pd.factorize(rows[DATE])[0]
        inner = (date if date.max() >= _INNER_FOLDS else np.arange(len(x))) % _INNER_FOLDS
        parts = [np.flatnonzero(inner == number) for number in range(_INNER_FOLDS)]
        designs = [np.column_stack([_standard(fitted, x[own]), np.ones(len(own)), y[own]]) for own in parts]
        cross = np.stack([design.T @ design for design in designs])
        sums = np.stack(
            [
                np.column_stack([np.bincount(product[own], column, products) for column in design.T])
                for own, design in zip(parts, designs, strict=True)
            ]
        )
        forecast = np.empty((len(x), 1), dtype=np.float32)
        for number, (own, design) in enumerate(zip(parts, designs, strict=True)):
            slopes, offsets = _solve(*(np.delete(part, number, axis=0).sum(axis=0) for part in (cross, sums)))
            forecast[own, 0] = design[:, :-1] @ slopes + offsets[product[own]]
        fitted["slopes"], fitted["offsets"] = _solve(cross.sum(axis=0), sums.sum(axis=0))
        return fitted, forecast

    def apply(self, fitted: Arrays, x: np.ndarray) -> np.ndarray:
        product, slopes, offsets = _products(fitted, x), fitted["slopes"], fitted["offsets"]
        offset = offsets[np.where(product < len(offsets), product, 0)]
        return (_standard(fitted, x) @ slopes[:-1] + slopes[-1] + offset).astype(np.float32)[:, None]


def _products(fitted: Arrays, x: np.ndarray) -> np.ndarray:
    """From 1. It is 0 for an unseen product, and for all where the job excludes the feature."""
    return np.nansum(x[:, fitted["is_code"]] + 1, axis=1).astype(np.intp)


def _standard(fitted: Arrays, x: np.ndarray) -> np.ndarray:
    """Clipped, so that a freak row cannot drag the line far, and with the mean for a missing value."""
    values = (np.clip(x[:, ~fitted["is_code"]], fitted["low"], fitted["high"]) - fitted["centre"]) / fitted[
        "spread"
    ]
    values[np.isnan(values)] = 0
    return values


def _solve(cross: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slopes (the intercept last) and offsets, from the cross-products and each product's sums of [x, 1, y].

    The offsets are eliminated first, so the system is no larger for thousands of products.
    """
    means = sums / (sums[:, [-2]] + _OFFSET_PENALTY)
    within = cross - sums.T @ means
    penalty = np.append(np.full(len(cross) - 2, _SLOPE_PENALTY), 1e-9)
    slopes = np.linalg.solve(within[:-1, :-1] + np.diag(penalty), within[:-1, -1])
    return slopes, means[:, -1] - means[:, :-1] @ slopes
