"""Finds the odd time that is years away from the rest, before it can stretch folds or hide new rows."""

import numpy as np
import pandas as pd

from foldcast.recipes.base import Recipe
from foldcast.store import now

_HANDFUL = 10
_SLIP = 0.05
"""A greater share of the rows is a period of the data, however odd its dates."""


def days_astray(recipe: Recipe, frame: pd.DataFrame) -> np.ndarray:
    """How far each row lies beyond what is plausible; NaN for a row without its time.

    That is beyond a gap of over a year and over all other history, for a handful of times at either end;
    and for a recipe that forecasts from real times, beyond tomorrow.
    """
    clock = recipe.clock(frame)
    assert clock is not None
    timed = has_key(recipe, frame)
    latest = np.iinfo(np.int64).max
    if recipe.time_column and recipe.horizon:
        soon = int(now().timestamp() * 1e6) + 2 * recipe.day
        latest = soon if np.sum(timed & (clock > soon)) <= _SLIP * len(clock) else latest
    distinct = np.sort(pd.unique(clock[timed & (clock <= latest)]))
    earliest = distinct[0] if len(distinct) else latest
    if ends := min(_HANDFUL, len(distinct) // 4):
        longest = max(distinct[-ends - 1] - distinct[ends], 365 * recipe.day)
        for before in np.flatnonzero(np.diff(distinct) > longest):
            outside = clock <= distinct[before] if before < ends else clock > distinct[before]
            if np.mean(outside[timed]) > _SLIP:
                continue
            if before < ends:
                earliest = distinct[before + 1]
            else:
                latest = min(latest, distinct[before])
    beyond = np.maximum(float(earliest) - clock, clock - float(latest))
    return np.where(timed, np.maximum(beyond, 0) / recipe.day, np.nan)


def has_key(recipe: Recipe, frame: pd.DataFrame) -> np.ndarray:
    """Rows that can be recognised again, and placed in time."""
    return (
        frame[[*recipe.layout.key, *filter(None, [recipe.time_column])]]
        .notna()
        .all(axis="columns")
        .to_numpy()
    )
