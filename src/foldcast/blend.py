"""Blends the models' out-of-fold forecasts, so that no row is scored by weights that it helped to choose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls


@dataclass(frozen=True)
class Blend:
    method: str
    """mean or weights: what is served."""
    weights: np.ndarray
    """Served weights, from all folds. They are non-negative and sum to 1."""
    forecast: np.ndarray
    """Out of sample: each fold blended by a method and weights that only the other folds chose."""


def blend(
    forecasts: Sequence[np.ndarray], y: np.ndarray, weight: np.ndarray, fold: np.ndarray, method: str
) -> Blend:
    """Blend by `method`: mean, weights, or auto. The loss is squared error; for classes, the Brier score."""
    folds = [np.flatnonzero(fold == number) for number in np.unique(fold)]
    moments = np.stack([_moments(forecasts, y, weight, rows) for rows in folds])
    blended = np.empty_like(forecasts[0])
    for number, rows in enumerate(folds):
        _, weights = _choose(np.delete(moments, number, axis=0), method)
        blended[rows] = sum(
            share * forecast[rows] for share, forecast in zip(weights, forecasts, strict=True)
        )
    return Blend(*_choose(moments, method), blended)


def _moments(
    forecasts: Sequence[np.ndarray], y: np.ndarray, weight: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Weighted cross-products of the forecasts and, last, the truth: all that least squares needs."""
    width = forecasts[0].shape[1]
    truth = y[rows, None] if width == 1 else y[rows, None] == np.arange(width)
    root = np.sqrt(weight[rows, None], dtype=np.float64)
    columns = np.stack([(root * part).ravel() for part in (*(f[rows] for f in forecasts), truth)])
    return columns @ columns.T


def _choose(moments: np.ndarray, method: str) -> tuple[str, np.ndarray]:
    models = moments.shape[1] - 1
    mean = np.full(models, 1 / models)
    if method == "mean" or models == 1 or not len(moments):
        return "mean", mean
    total = moments.sum(axis=0)
    if method == "auto":
        if len(moments) < 2:
            return "mean", mean
        gains = np.array([_loss(own, mean) - _loss(own, _fit(total - own)) for own in moments])
        # Weights must earn their extra freedom: a gain of more than one standard error on unseen folds.
        if gains.mean() <= gains.std(ddof=1) / np.sqrt(len(gains)):
            return "mean", mean
    return "weights", _fit(total)


def _fit(moments: np.ndarray) -> np.ndarray:
    """Non-negative least squares, scaled to sum to 1. The mean, if no forecast helps."""
    gram, towards = moments[:-1, :-1], moments[:-1, -1]
    weights = np.zeros(len(gram))
    if gram.trace() > 0:
        root = np.linalg.cholesky(gram + 1e-10 * gram.trace() * np.eye(len(gram)))
        weights = nnls(root.T, np.linalg.solve(root, towards))[0]
    return weights / weights.sum() if weights.sum() > 0 else np.full(len(gram), 1 / len(gram))


def _loss(moments: np.ndarray, weights: np.ndarray) -> float:
    residual = np.append(weights, -1.0)
    return float(residual @ moments @ residual)
