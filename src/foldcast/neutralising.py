"""Feature neutralisation: takes out the part of a forecast that is a straight line in the features.

The line is fitted once, without labels, and then applied row by row, so it is causal.
"""

import numpy as np

Exposure = dict[str, list[float]]
_SAMPLE_ROWS = 50_000


def fit_exposure(x: np.ndarray, rows: np.ndarray, forecast: np.ndarray, proportion: float) -> Exposure:
    """`proportion` of the least-squares line of a forecast of `rows` on their features in `x`."""
    every = slice(None, None, max(1, len(rows) // _SAMPLE_ROWS))
    sample, values = np.ma.masked_invalid(x[rows[every]].astype(np.float64)), forecast[every, 0]
    means, spreads = sample.mean(axis=0).filled(0), sample.std(axis=0).filled(0)
    spreads[spreads == 0] = 1
    slopes = np.linalg.lstsq(((sample - means) / spreads).filled(0), values - values.mean(), rcond=1e-4)[0]
    return {"means": means.tolist(), "slopes": (proportion * slopes / spreads).tolist()}


def neutralised(forecast: np.ndarray, x: np.ndarray, exposure: Exposure) -> np.ndarray:
    means, slopes = (np.array(exposure[key], dtype=np.float32) for key in ("means", "slopes"))
    return forecast - (np.nan_to_num(x - means) @ slopes)[:, None]
