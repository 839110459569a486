"""Causal features of a product's morning: its shape, and how it compares with the product's earlier mornings.

Nearly all are logs of ratios of volumes, so products of any size share one model. None needs a label.
`volumes` is (slots, rows), with NaN for an empty slot.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from foldcast.recipes.volume.missing import interpolated
from foldcast.recipes.windows import Windows, ratio

LOOKBACK = 40
"""Days."""
LEVEL, USUAL = "level", f"level_vs_{LOOKBACK}_days"

_FLOOR = 0.01
"""Of the row's mean slot. It is added before a log is taken, so that a slot of 0 has one."""
_WAVELET_LEVELS = 4

Named = Iterator[tuple[str, np.ndarray]]


def shape_features(volumes: np.ndarray) -> Named:
    """Of each row alone. LEVEL, the log of the mean slot, is missing where nothing traded."""
    mean = _mean(volumes)
    share, logs = ratio(volumes, mean), log_shares(volumes)
    yield LEVEL, np.log(np.where(mean > 0, mean, np.nan))
    yield "empty_slots", np.isnan(volumes).sum(axis=0)
    yield "first_slot", logs[0].copy()
    yield "last_slot", logs[-1].copy()
    yield "largest_slot", np.fmax.reduce(logs)
    # A typical slot is a geometric mean, which one block trade hardly moves.
    yield "typical", _mean(logs)
    yield "roughness", _mean(np.abs(np.diff(logs, axis=0)))
    for slots in (6, 18):
        yield f"first_{slots}", np.log(_mean(share[:slots]) + _FLOOR)
    for slots in (3, 6, 12, 24, 36):
        yield f"last_{slots}", np.log(_mean(share[-slots:]) + _FLOOR)
        yield f"typical_last_{slots}", _mean(logs[-slots:])


def wavelet_features(volumes: np.ndarray) -> Named:
    """A Haar transform of the row's own morning, which is over by the time of the forecast."""
    import pywt

    # Newest slot first, so that the blocks of every scale end where the morning does.
    series = log_shares(interpolated(volumes))[::-1]
    levels = min(_WAVELET_LEVELS, pywt.dwt_max_level(len(series), "haar"))
    smooth, *details = pywt.wavedec(series, "haar", level=levels, axis=0)
    yield "wavelet_trend", smooth[0] - smooth[-1]
    for level, detail in enumerate(reversed(details), start=1):
        yield f"wavelet_latest_{level}", detail[0]
        yield f"wavelet_energy_{level}", np.sqrt(np.mean(detail**2, axis=0))


def history_features(shape: Mapping[str, np.ndarray], product: np.ndarray, day: np.ndarray) -> Named:
    """Each row's shape less its mean over the product's earlier days. Rows are sorted by `day`."""
    order = np.argsort(product, kind="stable")
    place = np.argsort(order)
    windows = Windows(
        day[order], np.diff(product[order], prepend=-1) != 0, np.arange(len(order)), 1, LOOKBACK + 1
    )

    def usual(values: np.ndarray, *spans: int) -> Iterator[np.ndarray]:
        total, count = windows.sums(values[order]), windows.sums(~np.isnan(values[order]))
        return (ratio(total(days + 1) - total(1), count(days + 1) - count(1))[place] for days in spans)

    level, late = shape[LEVEL], shape[LEVEL] + shape["typical_last_12"]
    compared = {LEVEL: (level, (1, 5, 20, LOOKBACK)), "late_level": (late, (5, LOOKBACK))}
    for name in ("first_slot", "first_6", "last_6", "last_12", "last_24", "typical", "roughness"):
        compared[name] = shape[name], (LOOKBACK,)
    for name, (values, spans) in compared.items():
        for days, mean in zip(spans, usual(values, *spans), strict=True):
            yield f"{name}_vs_{days}_days", values - mean


def log_shares(volumes: np.ndarray) -> np.ndarray:
    return np.log(ratio(volumes, _mean(volumes)) + _FLOOR)


def _mean(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    return ratio(np.where(known, values, 0).sum(axis=0), known.sum(axis=0))
