"""The residual-return target, on the grid of all times at which any asset has a bar."""

import numpy as np
import pandas as pd


def residual_returns(
    close: np.ndarray, weights: np.ndarray, horizon: int, window: int
) -> tuple[np.ndarray, np.ndarray]:
    """Targets for a (times, assets) panel of closes, and where β was 0.

    The return runs from the next bar's close to the close `horizon` rows on. β averages such returns up
    to the current row, so it looks ahead and must never be a feature.
    """
    returns = np.full(close.shape, np.nan, order="F")
    returns[:-horizon] = close[horizon:] / close[1 : max(1, len(close) - horizon + 1)] - 1
    unhedged = np.ones(close.shape, dtype=bool, order="F")
    if np.count_nonzero(weights) == 1:
        return returns, unhedged
    market = sum(weight * np.nan_to_num(own) for weight, own in zip(weights, returns.T, strict=True))
    market /= weights.sum()
    variance = _trailing_mean(market * market, window)
    for asset, own in enumerate(returns.T):
        with np.errstate(divide="ignore", invalid="ignore"):
            beta = _trailing_mean(own * market, window) / variance
        unhedged[:, asset] = ~np.isfinite(beta)
        own -= np.where(unhedged[:, asset], 0.0, beta) * market
    return returns, unhedged


def _trailing_mean(values: np.ndarray, window: int) -> np.ndarray:
    """NaN unless the whole window is present."""
    return pd.Series(values).rolling(window).mean().to_numpy()
