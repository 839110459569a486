"""Trailing sums over several series at once, each a difference of two running sums."""

from collections.abc import Callable

import numpy as np

_GRAIN = 2.0**16
_LARGEST = 1e9


class Windows:
    """Windows that end at the rows `at`, and never reach into an earlier run of rows.

    Rows are sorted by run, then by `clock`, and `opens` marks each run's first. A window of w holds the
    rows less than w steps old, and w is at most `longest`.
    """

    def __init__(self, clock: np.ndarray, opens: np.ndarray, at: np.ndarray, step: int, longest: int) -> None:
        # One rising timeline, on which runs lie further apart than any window reaches.
        self._timeline = np.where(opens, (longest + 1) * step, np.diff(clock, prepend=0)).cumsum()
        self._step, self._starts = step, dict[int, np.ndarray]()
        self.at = at

    def rows(self, window: int) -> np.ndarray:
        return self.at + 1 - self._start(window)

    def sums(self, series: np.ndarray) -> Callable[[int], np.ndarray]:
        """A function from a window to the sum over it. A missing or absurd value counts as 0."""
        # Whole numbers add up exactly, so a sum is the same to the last bit wherever the data begins.
        grains = np.rint(np.where(np.abs(series) < _LARGEST, series, 0) * _GRAIN).astype(np.int64)
        running = np.concatenate([[0], grains.cumsum()])
        now = running[self.at + 1]
        return lambda window: (now - running[self._start(window)]) / _GRAIN

    def means(self, series: np.ndarray) -> Callable[[int], np.ndarray]:
        sums = self.sums(series)
        return lambda window: sums(window) / self.rows(window)

    def earlier(self, series: np.ndarray, steps: int) -> np.ndarray:
        """For every row, not only `at`: its run's oldest value that is at most this many steps old."""
        return series[np.searchsorted(self._timeline, self._timeline - steps * self._step)]

    def _start(self, window: int) -> np.ndarray:
        if window not in self._starts:
            since = self._timeline[self.at] - window * self._step
            self._starts[window] = np.searchsorted(self._timeline, since, side="right")
        return self._starts[window]


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing positive to divide by."""
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)
