"""Causal features of a product's morning: its shape, and how it compares with earlier mornings and the market.

All are logs of ratios of volumes, so products of any size share one model. None needs a label.
"""

from collections.abc import Iterator

import numpy as np

LOOKBACK = 40
"""Days."""
_CHUNK_ROWS = 20_000
_GRAIN = 2.0**20


def shape_features(volumes: np.ndarray) -> dict[str, np.ndarray]:
    """Of each row alone. `volumes` is (rows, slots), with NaN for an empty slot."""
    return dict(_shape(volumes))


def _shape(volumes):
    known = ~np.isnan(volumes)
    width = volumes.shape[1]
    mean = _mean(volumes, known)
    mean = np.where(mean > 0, mean, np.nan)
    share = volumes / mean[:, None]
    logs = np.log(share + 0.01)
    yield "level", np.log(mean)
    yield "empty_slots", width - known.sum(axis=1)
    yield "first_slot", logs[:, 0]
    yield "last_slot", logs[:, -1]
    typical = _mean(logs, known)
    yield "typical", typical
    for n in (3, 6, 12, 24, 36):
        yield f"last_{n}", np.log(_mean(share[:, -n:], known[:, -n:]) + 0.01)
        yield f"typical_last_{n}", _mean(logs[:, -n:], known[:, -n:])
    for n in (6, 18):
        yield f"first_{n}", np.log(_mean(share[:, :n], known[:, :n]) + 0.01)
    yield "largest", np.fmax.reduce(logs, axis=1)
    steps = np.abs(np.diff(logs, axis=1))
    yield "roughness", _mean(steps, ~np.isnan(steps))


def _mean(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    count = known.sum(axis=1)
    return np.where(known, values, 0).sum(axis=1) / np.where(count > 0, count, np.nan)
