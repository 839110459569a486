"""Checks that run before every training: no feature sees the future, and none is the target in disguise."""

import numpy as np
import pandas as pd

from foldcast.errors import DataError
from foldcast.features import compute_features, reach
from foldcast.recipes.base import FeatureSet, Recipe, Target
from foldcast.rows import take

TOLERANCE = 1e-5
"""Of a feature's standard deviation."""
_TIMES = 6
_SAMPLE_ROWS = 10_000


def check_causal(recipe: Recipe, frame: pd.DataFrame, at: np.ndarray, whole: FeatureSet) -> None:
    """Recompute some of the rows `at` from less data, and compare with `whole`, which had all of `frame`."""
    sample = whole.values[:: max(1, len(at) // _SAMPLE_ROWS)]
    allowed = TOLERANCE * pd.DataFrame(sample, dtype=float).std().fillna(0).to_numpy()
    random = np.random.default_rng(recipe.job.seed)

    def compare(given: np.ndarray, checked: np.ndarray, fault: str) -> None:
        again = compute_features(recipe, take(frame, given), np.searchsorted(given, at[checked]))
        expected = whole.values[checked]
        same = again.names == whole.names and (
            np.abs(again.values - expected) <= allowed + np.spacing(np.abs(expected))
        ) | (np.isnan(again.values) & np.isnan(expected))
        if not np.all(same):
            names = np.array(whole.names)[~np.broadcast_to(same, expected.shape).all(axis=0)]
            raise DataError(f"{recipe.job.source}: leak check failed. {', '.join(names[:10])} {fault}")

    clock = recipe.clock(frame)
    if clock is None:
        some = np.sort(random.choice(len(at), min(len(at) // 2, 200), replace=False))
        compare(at[some], some, "changed when other rows were removed. Compute it from the row alone.")
        return
    times = clock[at]
    # One time from each stretch of history, so that the check reaches past the first look-back.
    picks = ((np.arange(_TIMES) + random.random(_TIMES)) / _TIMES * len(at)).astype(np.intp)
    for number, time in enumerate(np.unique(times[picks])):
        checked = np.arange(*np.searchsorted(times, [time, time + 1]))
        first, last = np.searchsorted(clock, [time - reach(recipe), time + 1])
        when = recipe.describe_clock(int(time))
        future = (
            f"changed at {when} when later rows were removed, so it sees the future. Use trailing windows."
        )
        if number < 2:
            compare(np.arange(last), checked, future)
        compare(
            np.arange(first, last),
            checked,
            f"changed at {when} when given only its look-back, so it would differ live. "
            "Use a finite, trailing window of time, and declare its length as the lookback.",
        )


def check_disguise(recipe: Recipe, features: FeatureSet, labels: np.ndarray) -> None:
    """Stop on a feature that alone gives a target away."""
    rows = np.random.default_rng(recipe.job.seed).permutation(len(labels))[:_SAMPLE_ROWS]
    for name, values in zip(features.names, features.values[rows].T, strict=True):
        if name in recipe.job.features.accept:
            continue
        order = np.argsort(values, kind="stable")
        for target, y in zip(recipe.targets, labels[rows[order]].T, strict=True):
            if _gives_away(values[order], y, target):
                raise DataError(
                    f"{recipe.job.source}: {name} gives away {target.name} almost exactly, so it may be "
                    "the target in disguise. List it under features.exclude, or under features.accept if it "
                    "really is known before the target is."
                )


def _gives_away(ordered: np.ndarray, y: np.ndarray, target: Target) -> bool:
    """`ordered` is a feature, sorted with ties in random order and missing values last."""
    ordered, y = ordered[~np.isnan(y)], y[~np.isnan(y)]
    if target.classes:
        # Neighbours in the feature's order then share their class, whatever the code for it is.
        shares = np.bincount(y.astype(np.intp)) / max(1, len(y))
        by_chance = len(y) * (1 - shares @ shares)
        changes = np.count_nonzero(np.diff(y)) - np.count_nonzero(shares) + 1
        return bool(by_chance >= 30 and changes <= 0.02 * by_chance)
    known = ~np.isnan(ordered)
    ordered, y = ordered[known], y[known]
    if len(y) < max(30, len(known) / 2) or ordered[0] == ordered[-1] or y.min() == y.max():
        return False
    return bool(abs(np.corrcoef(pd.Series(ordered).rank(), pd.Series(y).rank())[0, 1]) >= 0.998)
