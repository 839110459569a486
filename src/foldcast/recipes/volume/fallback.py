"""The forecast for a row that is too empty to model, or bad: a constant for each product."""

from typing import Any

import numpy as np
import pandas as pd

from foldcast.metrics import METRICS

_FEWEST_EMPTY_ROWS = 20


def fit_constants(y: np.ndarray, product: pd.Series, empty: np.ndarray) -> dict[str, Any]:
    """Each product's constant with the lowest MAPE, times one factor that suits the `empty` rows."""
    rows = product.groupby(product, observed=True).indices
    rule = {"products": {name: _best(y[own]) for name, own in rows.items()}, "other": _best(y), "factor": 1.0}
    if empty.sum() >= _FEWEST_EMPTY_ROWS:
        rule["factor"] = _best(y[empty] / constants(rule, product[empty]))
    return rule


def constants(rule: dict[str, Any], product: pd.Series) -> np.ndarray:
    return rule["factor"] * product.map(rule["products"]).astype(float).fillna(rule["other"]).to_numpy()


def _best(y: np.ndarray) -> float:
    return float(METRICS["mape"].fit_factors(y, np.ones((len(y), 1)), np.ones(len(y)))[0])
