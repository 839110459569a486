"""Causal features of a panel of bars.

Every window is a difference of two running sums, read only at the times asked for. So one pass serves all
windows, and the same code is quick for millions of rows and for a single live bar. Windows count bars.
No feature is a price level, which would let a tree memorise dates.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldcast.recipes.base import DAY, FeatureSet

LONG, SHORT = 960, 60
FILL = 60
"""A missing close is carried forward for at most this many bars."""
LOOKBACK = LONG + FILL + 1
WARM = 60
"""A row with fewer of its asset's bars in the long window is cold."""

_QUIET = 1e-6
"""A floor under volatility, so that a pegged or frozen price divides by something."""
_CHUNK_CELLS = 250_000


@dataclass(frozen=True)
class Bars:
    """Rows sorted by time, as parallel arrays."""

    time: np.ndarray
    step: np.ndarray
    asset: np.ndarray
    open: np.ndarray
    high: np.ndarray
    low: np.ndarray
    close: np.ndarray
    volume: np.ndarray


def bar_features(bars: Bars, at: np.ndarray, weights: np.ndarray) -> FeatureSet:
    """Features of the rows `at`. `weights` gives each asset's part in the market; all zero means no market."""
    # A gap longer than the look-back is as good as any longer one, so it need take no more room.
    slot = np.minimum(np.diff(bars.step, prepend=bars.step[0]), LOOKBACK + 1).cumsum()
    span = max(4 * LOOKBACK, _CHUNK_CELLS // len(weights))
    wanted = slot[at]
    starts = np.flatnonzero(np.diff(wanted // span, prepend=-1))
    names: list[str] = []
    values = np.empty((0, 0), dtype=np.float32)
    scale, cold = np.empty(len(at)), np.empty(len(at), dtype=bool)
    for first, last in zip(starts, [*starts[1:], len(at)], strict=True):
        rows = slice(*np.searchsorted(slot, [wanted[first] - LOOKBACK, wanted[last - 1] + 1]))
        origin = slot[rows.start]
        times, time_of = np.unique(wanted[first:last] - origin, return_inverse=True)
        panel = _Panel(bars, rows, slot[rows] - origin, times, weights)
        cell = time_of * len(weights) + bars.asset[at[first:last]]
        names, grids = map(list, zip(*_features(panel), strict=True))
        block = np.empty((len(names), len(times), len(weights)), dtype=np.float32)
        for column, grid in zip(block, grids, strict=True):
            column[:] = grid
        if not first:
            values = np.empty((len(at), len(names)), dtype=np.float32)
        values[first:last] = block.reshape(len(names), -1).T[cell]
        scale[first:last] = panel.scale.ravel()[cell]
        cold[first:last] = panel.bars(LONG).ravel()[cell] < WARM
    return FeatureSet(names, values, scale=scale, cold=cold)


class _Sum:
    """Sums of a (times, assets) series over windows that end at the chosen times."""

    def __init__(self, series: np.ndarray, times: np.ndarray) -> None:
        self._running = np.zeros((len(series) + 1, series.shape[1]))
        np.cumsum(series, axis=0, out=self._running[1:])
        self._ends = times + 1
        self._now = self._running[self._ends]

    def __call__(self, window: int) -> np.ndarray:
        return (self._now - self._running[np.maximum(self._ends - window, 0)]).astype(np.float32)


class _Panel:
    """A stretch of bars laid out as (times, assets), with the running sums that features are made of."""

    def __init__(self, bars: Bars, rows: slice, slot: np.ndarray, times: np.ndarray, weights: np.ndarray):
        shape = (slot[-1] + 1, len(weights))
        cell = slot * shape[1] + bars.asset[rows]

        def spread(values: np.ndarray | float, empty: float = 0.0) -> np.ndarray:
            grid = np.full(shape[0] * shape[1], empty)
            grid[cell] = values
            return grid.reshape(shape)

        def summed(values: np.ndarray) -> _Sum:
            return _Sum(spread(values), times)

        open_, high, low, close = bars.open[rows], bars.high[rows], bars.low[rows], bars.close[rows]
        present = spread(1.0)
        own, known = _returns(spread(np.log(close), np.nan), present)
        share = known * weights
        total = share.sum(axis=1, keepdims=True)
        market = (own * share).sum(axis=1, keepdims=True) / np.where(total > 0, total, 1.0)
        activity = np.log1p(bars.volume[rows] * close)
        position = (2 * close - high - low) / np.where(high > low, high - low, 1.0)

        self.weights = (present[times] * weights).astype(np.float32)
        self.time = spread(bars.time[rows], np.nan)[times]
        self.bars = _Sum(present, times)
        self.own, self.market = _Sum(own, times), _Sum(market, times)
        self._own_own, self._market_market = _Sum(own * own, times), _Sum(market * market, times)
        self._own_market = _Sum(own * market, times)
        self._own_path = _Sum(own.cumsum(axis=0), times), _Sum(market.cumsum(axis=0), times)
        self.activity, self.position = summed(activity), summed(position)
        self.range = summed((high - low) / close)
        self.upper = summed((high - np.maximum(open_, close)) / close)
        self.lower = summed((np.minimum(open_, close) - low) / close)
        self.turnover, self.signed = summed(bars.volume[rows] * close), None

        # A little pull towards 1 keeps β sane on a short or still history.
        prior = _QUIET**2 * LONG
        self.beta = (self._own_market(LONG) + prior) / (self._market_market(LONG) + prior)
        self.scale = np.sqrt((self.volatility(LONG) ** 2 + self.volatility(SHORT) ** 2) / 2)

    def mean(self, sums: _Sum, window: int) -> np.ndarray:
        return sums(window) / np.maximum(self.bars(window), 1)

    def residual(self, window: int) -> np.ndarray:
        return self.own(window) - self.beta * self.market(window)

    def volatility(self, window: int) -> np.ndarray:
        """Of one bar's residual return."""
        hedge = self.beta * (self.beta * self._market_market(window) - 2 * self._own_market(window))
        squares = np.maximum(self._own_own(window) + hedge, 1e-2 * self._own_own(window))
        return np.sqrt(squares / np.maximum(self.bars(window), 1)) + _QUIET

    def market_volatility(self, window: int) -> np.ndarray:
        return np.sqrt(self._market_market(window) / window) + _QUIET

    def across(self, values: np.ndarray) -> np.ndarray:
        """The market-weighted mean over the assets that have a bar now."""
        total = self.weights.sum(axis=1, keepdims=True)
        return (values * self.weights).sum(axis=1, keepdims=True) / np.where(total > 0, total, np.nan)


def _returns(log_close: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Log returns since each asset's previous bar (0 without one in reach), and where they are known."""
    slots = np.arange(len(log_close))[:, None]
    latest = np.maximum.accumulate(np.where(present > 0, slots, -FILL - 1), axis=0)[:-1]
    known = np.zeros(present.shape, dtype=bool)
    known[1:] = (present[1:] > 0) & (slots[1:] - latest <= FILL)
    returns = np.zeros(present.shape)
    returns[1:] = log_close[1:] - np.take_along_axis(log_close, np.maximum(latest, 0), axis=0)
    return np.where(known, returns, 0.0), known


def _features(panel: _Panel) -> Iterator[tuple[str, np.ndarray]]:
    for window in (1, 2, 4, 8, 15, 30, 60, 120, 240, 480, 960):
        yield f"residual_{window}", panel.residual(window) / (panel.scale * window**0.5)
    market_scale = panel.market_volatility(240)
    for window in (1, 4, 15, 60):
        yield f"market_{window}", panel.market(window) / (market_scale * window**0.5)
    yield "beta", panel.beta
    yield "volatility_15", panel.volatility(15) / panel.scale
    yield "volatility_60", panel.volatility(SHORT) / panel.volatility(LONG)
    usual = panel.mean(panel.activity, LONG)
    for window in (1, 15, 60):
        yield f"volume_{window}", panel.mean(panel.activity, window) - usual
    for window in (1, 5, 15, 60):
        yield f"close_position_{window}", panel.mean(panel.position, window)
    usual_range = panel.mean(panel.range, SHORT) + _QUIET
    yield "upper_shadow", panel.upper(1) / usual_range
    yield "lower_shadow", panel.lower(1) / usual_range
    yield "time_of_day", panel.time % DAY / DAY
