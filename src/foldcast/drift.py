"""Whether recent rows still look like the training data.

Market data never matches its own past row by row: a quiet day differs from a busy one by any classical
test. So the yardstick is how far stretches of the training data, of the same length, lie from the whole.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

_WINDOWS = 30
_FEWEST_ROWS = 200
_SAMPLE_ROWS = 60_000
_MARGIN = 3.0
"""Times the distance of the most unusual training window."""
_FLOOR = 0.25
"""The conventional limit for a large shift in the population stability index."""
_SHARE = 0.1
"""Of the features, to have shifted before it counts as drift."""


@dataclass(frozen=True)
class Shift:
    name: str
    distance: float
    limit: float
    is_forecast: bool


@dataclass(frozen=True)
class Drift:
    drifted: bool
    text: str
    shifts: list[Shift]
    """Furthest past their limit first."""


def reference(
    names: list[str],
    features: np.ndarray,
    forecasts: dict[str, np.ndarray],
    clock: np.ndarray | None,
    day: int,
) -> dict[str, Any]:
    """What `compare` needs, as JSON. Rows are in time order; a forecast is NaN where there is none.

    A window is `steps` distinct times (whole days, if there are enough) or, without time, `rows` rows.
    """
    count = int(np.clip(len(features) // _FEWEST_ROWS, 2, _WINDOWS))
    steps = None
    if clock is None:
        window = np.random.default_rng(0).integers(count, size=len(features))
    else:
        is_new = np.diff(clock, prepend=clock[0] - 1) > 0
        times = int(is_new.sum())
        a_day = int(np.unique(clock[is_new] // day, return_counts=True)[1].max())
        steps = max(1, times // count)
        if times >= 4 * a_day:  # a shorter window than a day would mistake the hour for drift
            steps = a_day * int(np.ceil(_FEWEST_ROWS * times / len(features) / a_day))
        # Counted back from the end. The oldest window may be short, and joins its neighbour.
        window = np.minimum((times - is_new.cumsum()) // steps, max(1, times // steps) - 1)
    size = min(len(features), max(_SAMPLE_ROWS, _FEWEST_ROWS * int(window.max() + 1)))
    sample = np.sort(np.random.default_rng(0).choice(len(features), size, replace=False))
    columns = dict(zip(names, features[sample].T, strict=True))
    return {
        "steps": steps,
        "rows": len(features) // int(window.max() + 1),
        "features": {name: _profile(values, window[sample]) for name, values in columns.items()},
        "forecasts": {
            name: _profile(values[sample][known], window[sample][known])
            for name, values in forecasts.items()
            if (known := ~np.isnan(values[sample])).any()
        },
    }


def compare(
    reference: dict[str, Any], names: list[str], features: np.ndarray, forecasts: dict[str, np.ndarray]
) -> Drift:
    """Measure one window of recent rows against the reference."""
    recent = {"features": dict(zip(names, features.T, strict=True)), "forecasts": forecasts}
    shifts = []
    for kind, columns in recent.items():
        for name, profile in reference[kind].items():
            counts = np.bincount(_bins(columns[name], profile["edges"]), minlength=len(profile["shares"]))
            distance = float(_distance(counts, np.array(profile["shares"])))
            shifts.append(Shift(name, distance, profile["limit"], kind == "forecasts"))
    shifts.sort(key=lambda shift: -shift.distance / shift.limit)
    moved = [shift for shift in shifts if shift.distance > shift.limit]
    if any(shift.is_forecast for shift in moved) or len(moved) > _SHARE * len(reference["features"]):
        listed = ", ".join(f"the forecast of {s.name}" if s.is_forecast else s.name for s in moved[:5])
        more = f" and {len(moved) - 5} more" if len(moved) > 5 else ""
        return Drift(True, f"Drift: {listed}{more} moved further than at any time in training.", shifts)
    return Drift(False, "No drift: recent rows look like the training data.", shifts)


def _profile(values: np.ndarray, window: np.ndarray) -> dict[str, Any]:
    known = values[~np.isnan(values)]
    edges = np.unique(np.quantile(known, np.arange(1, 10) / 10)).tolist() if len(known) else []
    bins = len(edges) + 2
    counts = np.bincount(window * bins + _bins(values, edges), minlength=(window.max() + 1) * bins).reshape(
        -1, bins
    )
    shares = _shares(counts.sum(axis=0))
    usual = _distance(counts[counts.any(axis=1)], shares).max()
    # The distance stops growing once all rows share a bin, and a limit past that could never be reached.
    furthest = np.median(_distance(np.eye(bins)[:-1], shares))
    limit = max(_FLOOR, usual, min(_MARGIN * usual, (usual + furthest) / 2))
    return {"edges": edges, "shares": shares.tolist(), "limit": float(limit)}


def _bins(values: np.ndarray, edges: list[float]) -> np.ndarray:
    """Deciles, and one more bin for missing values."""
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))


def _shares(counts: np.ndarray) -> np.ndarray:
    return np.maximum(counts / counts.sum(axis=-1, keepdims=True), 1e-3)


def _distance(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The population stability index."""
    shares = _shares(counts)
    return ((shares - expected) * np.log(shares / expected)).sum(axis=-1)
