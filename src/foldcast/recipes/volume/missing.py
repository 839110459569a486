"""Empty slots: how many there are, and how to fill them."""

import numpy as np
import pandas as pd

_NAMED = 5


def interpolated(volumes: np.ndarray) -> np.ndarray:
    """Fill gaps in (slots, rows) on a line between their neighbours, and the ends with the nearest slot."""
    gappy = np.flatnonzero(np.isnan(volumes).any(axis=0))
    own, count = volumes[:, gappy], len(volumes)
    slot, known = np.arange(count)[:, None], ~np.isnan(own)
    before = np.maximum.accumulate(np.where(known, slot, -1))
    after = np.minimum.accumulate(np.where(known, slot, count)[::-1])[::-1]
    before, after = np.where(before < 0, after, before), np.where(after == count, before, after)
    low, high = (np.take_along_axis(own, side % count, axis=0) for side in (before, after))
    filled = volumes.copy()
    filled[:, gappy] = low + (high - low) * (slot - before) / np.maximum(after - before, 1)
    return filled


def describe_gaps(slots: pd.DataFrame) -> str:
    """A sentence on empty slots, by row and by column."""
    empty = slots.isna()
    by_row, by_column = empty.sum(axis=1), empty.mean()
    if not by_row.any():
        return "No slot is empty."
    worst = ", ".join(
        f"{name} ({share:.1%})" for name, share in by_column[by_column > 0].nlargest(_NAMED).items()
    )
    return (
        f"{np.count_nonzero(by_row):,} of {len(slots):,} rows have empty slots, at most {by_row.max()} of "
        f"{slots.shape[1]}. The slots most often empty are {worst}."
    )
