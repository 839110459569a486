"""Causal features of order-book snapshots.

Every window is a difference of two running sums, read only at the rows asked for, so the same code is
quick for millions of rows and for one live snapshot. Windows count time steps and stop at the session's
first row. Prices are in basis points of the previous close. No feature names the symbol or the date.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise

import numpy as np

from foldcast.recipes.base import FeatureSet
from foldcast.recipes.orderbook.layout import ASK_SIZES, ASKS, BID_SIZES, BIDS, CLOSE, MID, TURNOVER
from foldcast.recipes.orderbook.sessions import BREAK, DAY, Sessions

LONG = 300
LOOKBACK = LONG + BREAK
"""A window's oldest change is measured from a row up to a break before it."""
WARM = 20
"""A row with fewer rows of its session in the long window is cold."""

_CHUNK_ROWS = 30_000
_POINTS = 10_000
_GRAIN = 2.0**16


def book_features(
    columns: Mapping[str, np.ndarray], sessions: Sessions, at: np.ndarray, step: int
) -> FeatureSet:
    """Features of the rows `at` of the frame that `columns` and `sessions` describe."""
    place = np.full(len(sessions.order), -1)
    place[at] = np.arange(len(at))
    place = place[sessions.order]
    opens = np.flatnonzero(sessions.opens)
    edges = [*opens[np.diff(opens // _CHUNK_ROWS, prepend=-1) > 0], len(place)]
    names: list[str] = []
    values, cold = np.empty((0, 0), dtype=np.float32), np.empty(len(at), dtype=bool)
    for first, last in pairwise(edges):
        wanted = np.flatnonzero(place[first:last] >= 0)
        if names and not len(wanted):
            continue
        book = _Book(columns, sessions.part(slice(first, last)), wanted, step)
        features = dict(_features(book))
        if not names:
            names, values = list(features), np.empty((len(at), len(features)), dtype=np.float32)
        rows = place[first:last][wanted]
        values[rows] = np.array(list(features.values()), dtype=np.float32).T
        cold[rows] = book.rows(LONG) < WARM
    return FeatureSet(names, values, cold=cold)


class _Book:
    """Whole sessions, and windows over them that end at the rows `at`."""

    def __init__(self, columns: Mapping[str, np.ndarray], sessions: Sessions, at: np.ndarray, step: int):
        def read(*names: str) -> np.ndarray:
            return np.array([columns[name][sessions.order] for name in names])

        self.at, self.clock, self._step, self._opens = at, sessions.clock[at], step, sessions.opens
        self.mid, self.close = read(MID, CLOSE) * _POINTS
        self.turnover = columns[TURNOVER][sessions.order]
        self.bid_size, self.ask_size = read(*BID_SIZES), read(*ASK_SIZES)
        # An empty level's price is written as 0, which would pass for the previous close.
        self.bid = np.where(self.bid_size > 0, read(*BIDS) * _POINTS, np.nan)
        self.ask = np.where(self.ask_size > 0, read(*ASKS) * _POINTS, np.nan)
        # One rising timeline, on which sessions lie further apart than any window reaches.
        self._timeline = np.where(self._opens, (LONG + 1) * step, self.change(sessions.clock)).cumsum()
        self._starts: dict[int, np.ndarray] = {}

    def previous(self, series: np.ndarray) -> np.ndarray:
        """A session's first row stands in for the one before it."""
        return np.where(self._opens, series, np.roll(series, 1, axis=-1))

    def change(self, series: np.ndarray) -> np.ndarray:
        return series - self.previous(series)

    def rows(self, window: int) -> np.ndarray:
        return self.at + 1 - self._start(window)

    def sums(self, series: np.ndarray) -> Callable[[int], np.ndarray]:
        """A function from a window to the sum over it. A missing value counts as 0."""
        # Whole numbers add up exactly, so a sum is the same to the last bit wherever the data begins.
        grains = np.rint(np.where(np.abs(series) < 1e9, series, 0) * _GRAIN).astype(np.int64)
        running = np.concatenate([[0], grains.cumsum()])
        now = running[self.at + 1]
        return lambda window: (now - running[self._start(window)]) / _GRAIN

    def means(self, series: np.ndarray) -> Callable[[int], np.ndarray]:
        sums = self.sums(series)
        return lambda window: sums(window) / self.rows(window)

    def _start(self, window: int) -> np.ndarray:
        if window not in self._starts:
            since = self._timeline[self.at] - window * self._step
            self._starts[window] = np.searchsorted(self._timeline, since, side="right")
        return self._starts[window]


def _features(book: _Book) -> Iterator[tuple[str, np.ndarray]]:
    at = book.at
    bid, ask, bid_size, ask_size = book.bid, book.ask, book.bid_size, book.ask_size
    spread = ask[0] - bid[0]
    gaps = np.vstack([-np.diff(bid[:, at], axis=0), np.diff(ask[:, at], axis=0)])
    tick = np.fmin(np.fmin.reduce(gaps), spread[at])
    bid_depth, ask_depth = bid_size.cumsum(axis=0), ask_size.cumsum(axis=0)
    level = (bid_depth[-1] + ask_depth[-1]) / 10
    imbalance = _ratio(bid_size[0] - ask_size[0], bid_size[0] + ask_size[0])
    yield "tick", tick
    yield "spread", spread[at]
    yield "spread_ticks", _ratio(spread[at], tick)
    yield "spread_excess", spread[at] - book.means(spread)(60)
    yield "imbalance_1", imbalance[at]
    for n in (2, 3, 5):
        yield (
            f"imbalance_{n}",
            _ratio(bid_depth[n - 1] - ask_depth[n - 1], bid_depth[n - 1] + ask_depth[n - 1])[at],
        )
    yield "micro_price", (imbalance * spread / 2)[at]
    yield "bid_share", _ratio(bid_size[0], level)[at]
    yield "ask_share", _ratio(ask_size[0], level)[at]
    yield "thin_share", _ratio(np.minimum(bid_size[0], ask_size[0]), level)[at]
    yield "bid_reach", (book.mid - bid[-1])[at]
    yield "ask_reach", (ask[-1] - book.mid)[at]
    yield "gap_skew", gaps[4] - gaps[0]
    yield "gap_best", gaps[4] + gaps[0]
    yield "reach", (ask[-1] - bid[-1])[at]
    yield "reach_skew", (ask[-1] + bid[-1] - 2 * book.mid)[at]
    for share in (0.3, 1, 2):
        need = share * level[at]

        def cost(price, size, depth):
            taken = np.clip(need - (depth[:, at] - size[:, at]), 0, size[:, at])
            return _ratio(np.nansum(taken * price[:, at], axis=0), taken.sum(axis=0))

        b, a = cost(bid, bid_size, bid_depth), cost(ask, ask_size, ask_depth)
        yield f"deep_mid_{share}", (a + b) / 2 - book.mid[at]
        yield f"deep_spread_{share}", a - b
    yield "last_trade", (book.close - book.mid)[at]
    yield "day_return", book.mid[at]
    yield "time_of_day", book.clock % DAY / 1000
    yield "depth", level[at]
    yield "thin", np.minimum(bid_size[0], ask_size[0])[at]
    move = book.change(book.mid)
    moves, sizes, squares, moved = (
        book.sums(move),
        book.means(np.abs(move)),
        book.means(move**2),
        book.means(np.abs(move) > 1e-6),
    )
    for w in (1, 3, 10, 30, 100, 300):
        yield f"return_{w}", moves(w)
    for w in (5, 20, 60, 300):
        yield f"movement_{w}", sizes(w)
    for w in (20, 100, 300):
        yield f"volatility_{w}", np.sqrt(squares(w))
        yield f"moved_{w}", moved(w)
    path = book.means(book.mid)
    for w in (5, 20, 100):
        yield f"from_mean_{w}", book.mid[at] - path(w)
    closes = book.means(book.close)
    for w in (5, 20):
        yield f"from_trades_{w}", book.mid[at] - closes(w)
    db, da = book.change(bid[0]), book.change(ask[0])
    flow = (
        (db >= 0) * bid_size[0]
        - (db <= 0) * book.previous(bid_size[0])
        - (da <= 0) * ask_size[0]
        + (da >= 0) * book.previous(ask_size[0])
    )
    flows = book.sums(np.clip(_ratio(flow, level), -5, 5))
    for w in (1, 5, 20, 60):
        yield f"order_flow_{w}", flows(w)
    imb = book.means(imbalance)
    for w in (5, 20, 100):
        yield f"imbalance_mean_{w}", imb(w)
    side = np.sign(np.round(book.close - book.previous(book.mid), 6))
    root = np.sqrt(book.turnover)
    act, signed = book.means(root), book.means(root * side)
    for w in (1, 5, 20, 100):
        yield f"signed_turnover_{w}", _ratio(signed(w), act(LONG))
    for w in (1, 5, 20, 60):
        yield f"turnover_{w}", _ratio(act(w), act(LONG))
    yield "turnover", act(LONG)
    traded = book.means(book.turnover > 0)
    yield "traded_20", traded(20)
    yield "traded_300", traded(300)
    # queue life
    eaten = book.means(np.clip(np.abs(_ratio(flow, level)), 0, 5))
    for w in (20, 300):
        e = eaten(w) * level[at]
        yield f"churn_{w}", eaten(w)
        yield f"bid_life_{w}", _ratio(bid_size[0][at], e)
        yield f"ask_life_{w}", _ratio(ask_size[0][at], e)
        yield f"thin_life_{w}", _ratio(np.minimum(bid_size[0], ask_size[0])[at], e)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)
