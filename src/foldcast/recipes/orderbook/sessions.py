"""Lines up rows so that each session is one run, which no window or label can leave."""

from dataclasses import dataclass
from typing import Self

import numpy as np

DAY = 86_400_000
"""On this recipe's clock, which counts milliseconds."""
BREAK = 100
"""A symbol's silence of more than this many time steps ends its session."""


@dataclass(frozen=True)
class Sessions:
    """A session is one symbol's rows on one date, up to a break. Arrays are by symbol, then by time."""

    order: np.ndarray
    """Each row's position in the frame."""
    clock: np.ndarray
    opens: np.ndarray
    """Whether the row is its session's first."""

    @classmethod
    def of(cls, symbol: np.ndarray, clock: np.ndarray, step: int) -> Self:
        """From rows sorted by `clock`, with a code for each `symbol`."""
        order = np.argsort(symbol, kind="stable")
        symbol, clock = symbol[order], clock[order]
        opens = np.ones(len(order), dtype=bool)
        opens[1:] = (np.diff(symbol) != 0) | (np.diff(clock // DAY) != 0) | (np.diff(clock) > BREAK * step)
        return cls(order, clock, opens)

    @property
    def number(self) -> np.ndarray:
        return self.opens.cumsum() - 1

    def part(self, rows: slice) -> Self:
        return type(self)(self.order[rows], self.clock[rows], self.opens[rows])


def usual_step(symbol: np.ndarray, clock: np.ndarray) -> int:
    """The median time from one of a symbol's rows to its next."""
    sessions = Sessions.of(symbol, clock, DAY)
    gaps = np.diff(sessions.clock)[~sessions.opens[1:]]
    return max(1, int(np.quantile(gaps, 0.5, method="lower"))) if len(gaps) else 3_000
