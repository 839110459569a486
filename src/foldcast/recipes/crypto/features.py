"""Causal features of a panel of bars.

Every window is a difference of two running sums, read only at the times asked for. So one pass serves all
windows, and the same code is quick for millions of rows and for a single live bar. Windows count bars.
No feature is a price level, which would let a tree memorise dates.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise

import numpy as np

from foldcast.cores import side_by_side
from foldcast.recipes.base import FeatureSet

LONG, SHORT = 960, 60
FILL = 60
"""A missing close is carried forward for at most this many bars."""
LOOKBACK = LONG + FILL + 1
WARM = 60
"""A row with fewer of its asset's bars in the long window is cold."""

_QUIET = 1e-6
"""A floor under volatility, so that a pegged or frozen price divides by something."""
_CHUNK_CELLS = 100_000


@dataclass(frozen=True)
class Bars:
    """Rows sorted by time, as parallel arrays."""

    step: np.ndarray
    asset: np.ndarray
    open: np.ndarray
    high: np.ndarray
    low: np.ndarray
    close: np.ndarray
    volume: np.ndarray


def bar_features(bars: Bars, at: np.ndarray, weights: np.ndarray, cores: int | None = None) -> FeatureSet:
    """Features of the rows `at`. `weights` gives each asset's part in the market; zeros mean no market."""
    # A gap longer than the look-back is as good as any longer one, so it need take no more room.
    slot = np.minimum(np.diff(bars.step, prepend=bars.step[0]), LOOKBACK + 1).cumsum()
    span = max(4 * LOOKBACK, _CHUNK_CELLS // len(weights))
    wanted = slot[at]
    starts = np.flatnonzero(np.diff(wanted // span, prepend=-1))
    scale, cold = np.empty(len(at)), np.empty(len(at), dtype=bool)

    def stretch(first: int, last: int) -> tuple[list[str], np.ndarray]:
        rows = slice(*np.searchsorted(slot, [wanted[first] - LOOKBACK, wanted[last - 1] + 1]))
        origin = slot[rows.start]
        times, time_of = np.unique(wanted[first:last] - origin, return_inverse=True)
        panel = _Panel(bars, rows, slot[rows] - origin, times, weights)
        cell = time_of * len(weights) + bars.asset[at[first:last]]
        grids = {name: grid.astype(np.float32) for name, grid in chain(_moves(panel), _trading(panel))}
        block = np.stack(np.broadcast_arrays(*grids.values()))
        scale[first:last] = panel.scale.ravel()[cell]
        cold[first:last] = panel.bars(LONG).ravel()[cell] < WARM
        return list(grids), block.reshape(len(grids), -1).T[cell]

    stretches = list(pairwise([*starts, len(at)]))
    names, values = stretch(*stretches[0])
    if later := stretches[1:]:
        opening, values = values, np.empty((len(at), len(names)), dtype=np.float32)
        values[: len(opening)] = opening
        side_by_side(lambda ends: np.copyto(values[slice(*ends)], stretch(*ends)[1]), later, cores)
    return FeatureSet(names, values, scale=scale, cold=cold)


class _Sum:
    """Sums of a (times, assets) series over windows that end at the chosen times."""

    def __init__(self, series: np.ndarray, times: np.ndarray) -> None:
        self._running = np.zeros((len(series) + 1, series.shape[1]))
        np.cumsum(series, axis=0, out=self._running[1:])
        self._ends = times + 1
        self._now = self._running.take(self._ends, axis=0)

    def __call__(self, window: int) -> np.ndarray:
        return self._now - self._running.take(self._ends - window, axis=0, mode="clip")


class _Panel:
    """A stretch of bars laid out as (times, assets), with the running sums that features are made of.

    An asset's `excess` return is its own less the market's, and its `residual` its own less β times that.
    """

    def __init__(self, bars: Bars, rows: slice, slot: np.ndarray, times: np.ndarray, weights: np.ndarray):
        shape = (slot[-1] + 1, len(weights))
        cell = slot * shape[1] + bars.asset[rows]

        def spread(values: np.ndarray | float, empty: float = 0.0) -> np.ndarray:
            grid = np.full(shape[0] * shape[1], empty)
            grid[cell] = values
            return grid.reshape(shape)

        def summed(grid: np.ndarray) -> _Sum:
            return _Sum(grid, times)

        open_, high, low, close = bars.open[rows], bars.high[rows], bars.low[rows], bars.close[rows]
        present = spread(1.0)
        own, known = _returns(spread(np.log(close), np.nan), present)
        total = known @ weights
        market = (own @ weights / np.where(total > 0, total, 1.0))[:, None]
        excess = own - market
        path = excess.cumsum(axis=0)
        turnover = spread(bars.volume[rows] * close)

        self._shares = present[times] * weights
        self._shares /= np.maximum(self._shares.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        self.bars = cache(summed(present))
        self.own, self.market = cache(summed(own)), summed(market)
        self.own_own, self._market_market = cache(summed(own * own)), summed(market * market)
        self._own_market = summed(own * market)
        self.level, self.path = path[times], summed(path)
        self.signed_squares = summed(excess * np.abs(excess))
        self.turnover = summed(turnover)
        self.signed_turnover = summed(turnover * excess / (np.abs(excess) + _QUIET))
        self.activity = summed(np.log1p(turnover))
        self.position = summed(spread((2 * close - high - low) / np.where(high > low, high - low, 1.0)))
        self.range = summed(spread((high - low) / close))
        self.upper = summed(spread((high - np.maximum(open_, close)) / close))
        self.lower = summed(spread((np.minimum(open_, close) - low) / close))

        # A little pull towards 1 keeps β sane on a short or still history.
        prior = _QUIET**2 * LONG
        self.beta = (self._own_market(LONG) + prior) / (self._market_market(LONG) + prior)
        self.scale = np.sqrt((self.volatility(LONG) ** 2 + self.volatility(SHORT) ** 2) / 2)

    def mean(self, sums: _Sum, window: int) -> np.ndarray:
        return sums(window) / np.maximum(self.bars(window), 1)

    def squares(self, window: int, beta: np.ndarray | float) -> np.ndarray:
        """The sum of squared returns less `beta` times the market's. The floor keeps rounding out of it."""
        hedge = beta * (beta * self._market_market(window) - 2 * self._own_market(window))
        return np.maximum(self.own_own(window) + hedge, 1e-3 * self.own_own(window))

    def volatility(self, window: int) -> np.ndarray:
        """Of one bar's residual return."""
        return np.sqrt(self.squares(window, self.beta) / np.maximum(self.bars(window), 1)) + _QUIET

    def market_volatility(self, window: int) -> np.ndarray:
        return np.sqrt(self._market_market(window) / window) + _QUIET

    def relative(self, values: np.ndarray) -> np.ndarray:
        """Less the market-weighted mean over the assets that have a bar now."""
        return values - np.einsum("ta,ta->t", values, self._shares)[:, None]


def _returns(log_close: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Log returns since each asset's previous bar (0 without one in reach), and where they are known."""
    slots = np.arange(len(log_close))[:, None]
    latest = np.maximum.accumulate(np.where(present > 0, slots, -FILL - 1), axis=0)[:-1]
    known = np.zeros(present.shape, dtype=bool)
    known[1:] = (present[1:] > 0) & (slots[1:] - latest <= FILL)
    returns = np.zeros(present.shape)
    returns[1:] = log_close[1:] - np.take_along_axis(log_close, np.maximum(latest, 0), axis=0)
    return np.where(known, returns, 0.0), known


def _moves(panel: _Panel) -> Iterator[tuple[str, np.ndarray]]:
    """Returns, in units of their own usual size."""
    unit = 1 / panel.scale
    for window in (1, 15, 120, 480, 960):
        yield (
            f"residual_{window}",
            (panel.own(window) - panel.beta * panel.market(window)) * unit / window**0.5,
        )
    for window in (4, 15, 60):
        yield f"excess_{window}", (panel.own(window) - panel.market(window)) * unit / window**0.5
    for window in (5, 15, 60, 240, 960):
        yield f"above_average_{window}", (panel.level - panel.path(window) / window) * unit / window**0.5
    for window in (1, 4, 15, 60):
        yield f"market_{window}", panel.market(window) / (panel.market_volatility(240) * window**0.5)
    own_unit = 1 / (np.sqrt(panel.own_own(240) / 240) + _QUIET)
    for window in (15, 60):
        yield f"return_{window}", panel.own(window) * own_unit / window**0.5
        yield f"beta_move_{window}", (panel.beta - 1) * panel.market(window) * unit / window**0.5
        yield (
            f"upside_{window}",
            panel.signed_squares(window) / (panel.squares(window, 1) + window * _QUIET**2),
        )
    yield "volatility_15", panel.volatility(15) * unit


def _trading(panel: _Panel) -> Iterator[tuple[str, np.ndarray]]:
    """Volume, and the shape of the bars."""
    usual = panel.mean(panel.activity, LONG)
    yield "volume_1", panel.activity(1) - usual
    lately = panel.mean(panel.activity, 15) - usual
    yield "volume_15", lately
    yield "relative_volume_15", panel.relative(lately)
    little = panel.turnover(LONG) / LONG / 100 + 1e-9
    for window in (15, 60):
        yield (
            f"signed_volume_{window}",
            panel.signed_turnover(window) / (panel.turnover(window) + window * little),
        )
    position = panel.mean(panel.position, 15)
    yield "close_position_1", panel.position(1)
    yield "close_position_15", position
    yield "relative_position_15", panel.relative(position - panel.mean(panel.position, LONG))
    usual_range = panel.mean(panel.range, SHORT) + _QUIET
    yield "upper_shadow", panel.upper(1) / usual_range
    yield "lower_shadow", panel.lower(1) / usual_range
    yield "shadows_15", panel.relative((panel.upper(15) - panel.lower(15)) / (panel.range(15) + _QUIET))
    yield "range_15", panel.mean(panel.range, 15) / (panel.mean(panel.range, LONG) + _QUIET)
