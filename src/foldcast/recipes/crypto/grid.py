"""The regular grid of times that bars sit on. All times are microseconds since 1970."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

HOUR = 3_600_000_000
_SAMPLE_ROWS = 200_000


@dataclass(frozen=True)
class Grid:
    interval: int
    offset: int

    @classmethod
    def infer(cls, time: np.ndarray, asset: np.ndarray) -> Self:
        """The commonest spacing between an asset's bars, and the commonest remainder."""
        if len(time) > _SAMPLE_ROWS:  # the middle of history, whatever order the rows are in
            share = _SAMPLE_ROWS / len(time) / 2
            low, high = np.quantile(time[::97], [0.5 - share, 0.5 + share])
            middle = (time >= low) & (time <= high)
            time, asset = time[middle], asset[middle]
        order = np.lexsort((time, asset))
        gaps = np.diff(time[order])[np.diff(asset[order]) == 0]
        interval = _commonest(gaps[gaps > 0], otherwise=HOUR)
        return cls(interval, _commonest(time % interval, otherwise=0))

    def steps(self, time: np.ndarray) -> np.ndarray:
        """The number of the nearest grid time."""
        return (time + (self.interval // 2 - self.offset)) // self.interval

    def seconds_off(self, time: np.ndarray) -> np.ndarray:
        """Distance from the grid. Long bars may be an hour off, as summer time moves a market's day."""
        distance = np.abs(time - self.offset - self.steps(time) * self.interval)
        if self.interval > HOUR:
            distance[distance == HOUR] = 0
        return distance / 1e6


def _commonest(values: np.ndarray, otherwise: int) -> int:
    return int(pd.Series(values).mode().iloc[0]) if len(values) else otherwise
