"""Causal features of order-book snapshots.

Windows are read only at the rows asked for, so the same code is quick for millions of rows and for one live
snapshot. They count time steps and stop at the session's first row. Prices are in basis points of the
previous close. No feature names the symbol or the date. All pass through arcsinh, which changes nothing for
a tree, and tames their tails for a linear model.
"""

from collections.abc import Iterator, Mapping
from itertools import chain, pairwise

import numpy as np

from foldcast.recipes.base import FeatureSet
from foldcast.recipes.orderbook.layout import ASK_SIZES, ASKS, BID_SIZES, BIDS, CLOSE, MID, TURNOVER
from foldcast.recipes.orderbook.sessions import BREAK, DAY, Sessions
from foldcast.recipes.windows import Windows, ratio

LONG = 300
LOOKBACK = LONG + BREAK
"""A window's oldest change is measured from a row up to a break before it."""
WARM = 20
"""A row with fewer rows of its session in the long window is cold."""

_CHUNK_ROWS = 30_000
_POINTS = 10_000
_NO_MOVE = 1e-6
"""In basis points: below this, a change is rounding."""
_MOST_QUEUES = 5
_SEQUENCE = 32

Named = Iterator[tuple[str, np.ndarray]]


def book_features(
    columns: Mapping[str, np.ndarray],
    sessions: Sessions,
    at: np.ndarray,
    step: int,
    thresholds: Mapping[int, float],
) -> FeatureSet:
    """Features of the rows `at` of the frame that `columns` and `sessions` describe.

    `thresholds` gives, by horizon, the largest move that counts as flat.
    """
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
        features = dict(chain(_shape(book), _prices(book, thresholds), _flow(book), _trades(book)))
        if not names:
            names, values = list(features), np.empty((len(at), len(features)), dtype=np.float32)
        rows = place[first:last][wanted]
        values[rows] = np.arcsinh(np.array(list(features.values()), dtype=np.float32)).T
        cold[rows] = book.rows(LONG) < WARM
    return FeatureSet(names, values, cold=cold)


def book_sequences(
    columns: Mapping[str, np.ndarray], sessions: Sessions, at: np.ndarray, step: int
) -> np.ndarray:
    """Each row's last snapshots, oldest first, as four channels. Zeros stand before the session's first."""
    place = np.argsort(sessions.order)[at]
    book = _Book(columns, sessions, place, step)
    bid_size, ask_size = book.bid_size[0], book.ask_size[0]
    channels = [
        np.arcsinh(book.change(book.mid) / 2),
        np.arcsinh((book.close - book.mid) / 2),
        np.arcsinh((book.ask[0] - book.bid[0]) / 10),
        ratio(bid_size - ask_size, bid_size + ask_size),
    ]
    series = np.nan_to_num(np.stack(channels, axis=1, dtype=np.float32))
    age = np.arange(_SEQUENCE)[::-1]
    return series[np.maximum(place[:, None] - age, 0)] * (age < book.rows(_SEQUENCE)[:, None])[..., None]


class _Book(Windows):
    """Whole sessions, and windows over them that end at the rows `at`."""

    def __init__(self, columns: Mapping[str, np.ndarray], sessions: Sessions, at: np.ndarray, step: int):
        def read(*names: str) -> np.ndarray:
            return np.array([columns[name][sessions.order] for name in names])

        super().__init__(sessions.clock, sessions.opens, at, step, LONG)
        self.clock, self._opens = sessions.clock[at], sessions.opens
        self.mid, self.close = read(MID, CLOSE) * _POINTS
        self.turnover = columns[TURNOVER][sessions.order]
        self.bid_size, self.ask_size = read(*BID_SIZES), read(*ASK_SIZES)
        # An empty level's price is written as 0, which would pass for the previous close.
        self.bid = np.where(self.bid_size > 0, read(*BIDS) * _POINTS, np.nan)
        self.ask = np.where(self.ask_size > 0, read(*ASKS) * _POINTS, np.nan)
        self.bid_depth, self.ask_depth = self.bid_size.cumsum(axis=0), self.ask_size.cumsum(axis=0)
        self.queue = (self.bid_depth[-1] + self.ask_depth[-1]) / (len(BIDS) + len(ASKS))
        """The size of an average level, which makes sizes comparable between symbols."""

    def previous(self, series: np.ndarray) -> np.ndarray:
        """A session's first row stands in for the one before it."""
        return np.where(self._opens, series, np.roll(series, 1, axis=-1))

    def change(self, series: np.ndarray) -> np.ndarray:
        return series - self.previous(series)


def _shape(book: _Book) -> Named:
    """How the orders lie, and where that puts the fair price."""
    at = book.at
    bid, ask, mid = book.bid[:, at], book.ask[:, at], book.mid[at]
    spread, bid_gaps, ask_gaps = ask[0] - bid[0], -np.diff(bid, axis=0), np.diff(ask, axis=0)
    best, whole = (
        ratio(book.bid_depth[n] - book.ask_depth[n], book.bid_depth[n] + book.ask_depth[n]) for n in (0, -1)
    )
    lean = best * (book.ask[0] - book.bid[0]) / 2
    yield "time_of_day", book.clock % DAY / DAY
    yield "tick", np.fmin.reduce([spread, *bid_gaps, *ask_gaps])
    yield "spread", spread
    yield "imbalance_1", best[at]
    yield "imbalance_5", whole[at]
    yield "imbalance_mean_20", book.means(best)(20)
    yield "micro_price", lean[at]
    yield f"micro_movement_{LONG}", book.means(np.abs(book.change(book.mid + lean)))(LONG)
    yield "bid_share", ratio(book.bid_size[0, at], book.queue[at])
    yield "ask_share", ratio(book.ask_size[0, at], book.queue[at])
    yield "gaps", ask_gaps[0] + bid_gaps[0]
    yield "gap_skew", ask_gaps[0] - bid_gaps[0]
    sold = _fill_price(bid, book.bid_size[:, at], book.queue[at])
    bought = _fill_price(ask, book.ask_size[:, at], book.queue[at])
    yield "deep_mid", (sold + bought) / 2 - mid


def _prices(book: _Book, thresholds: Mapping[int, float]) -> Named:
    move, mid = book.change(book.mid), book.mid[book.at]
    moves, sizes, path = book.sums(move), book.means(np.abs(move)), book.means(book.mid)
    for window in (1, 10, 30, 100):
        yield f"return_{window}", moves(window)
    yield "from_mean_5", mid - path(5)
    variance = book.means(book.mid**2)(LONG) - path(LONG) ** 2
    yield f"band_{LONG}", (mid - path(LONG)) / np.sqrt(np.abs(variance) + 1)
    for window in (20, LONG):
        yield f"movement_{window}", sizes(window)
    yield "volatility_100", np.sqrt(book.means(move**2)(100))
    yield "changes_100", book.means(np.abs(move) > _NO_MOVE)(100)
    # How often the mid-price has lately moved far enough for a label to call it a move.
    for horizon in sorted(thresholds)[::2]:
        moved = np.abs(book.mid - book.earlier(book.mid, min(horizon, BREAK))) > thresholds[horizon] * _POINTS
        yield f"moved_{horizon}", book.means(moved)(LONG)


def _flow(book: _Book) -> Named:
    """Orders that came and went at the best prices, and how long the queues would last at that pace."""
    at = book.at
    bid, ask, bid_size, ask_size = book.bid[0], book.ask[0], book.bid_size[0], book.ask_size[0]
    rise, fall = book.change(bid), -book.change(ask)
    bids = (rise >= 0) * bid_size - (rise <= 0) * book.previous(bid_size)
    asks = (fall >= 0) * ask_size - (fall <= 0) * book.previous(ask_size)
    flow = np.clip(ratio(bids - asks, book.queue), -_MOST_QUEUES, _MOST_QUEUES)
    flows, churn = book.sums(flow), book.means(np.abs(flow))
    for window in (1, 5, 20, 60):
        yield f"order_flow_{window}", flows(window)
    yield "flow_surprise_5", ratio(flows(5), churn(100))
    for window in (20, LONG):
        yield f"churn_{window}", churn(window)
    yield (
        "depth_shift_5",
        book.sums(book.change(ratio(book.bid_depth[-1] - book.ask_depth[-1], book.queue)))(5),
    )

    pace = (churn(10) + churn(60) + churn(LONG)) / 3 * book.queue[at]
    yield "bid_life", ratio(bid_size[at], churn(LONG) * book.queue[at])
    yield "ask_life", ratio(ask_size[at], churn(LONG) * book.queue[at])
    for steps in (2, 6, 20):
        down = _sweep(book.bid[:, at], book.bid_depth[:, at], steps * pace)
        up = _sweep(book.ask[:, at], book.ask_depth[:, at], steps * pace)
        yield f"sweep_down_{steps}", down
        yield f"sweep_up_{steps}", up
        if steps == 2:
            yield f"sweep_skew_{steps}", up - down
        yield f"sweep_both_{steps}", up + down


def _trades(book: _Book) -> Named:
    yield "last_trade", (book.close - book.mid)[book.at]
    # A trade above the mid-price before it was a purchase.
    above, traded = book.close - book.previous(book.mid), book.turnover > 0
    side = np.sign(above) * (np.abs(above) > _NO_MOVE) * traded
    yield "trade_side_5", book.means(side)(5)
    yield "trades_20", book.means(traded)(20)
    size = np.sqrt(book.turnover)  # so that one block trade does not rule a window
    turnover = book.means(size)
    yield "turnover_5", ratio(turnover(5), turnover(LONG))
    yield "signed_turnover_20", ratio(book.means(side * size)(20), turnover(LONG))


def _fill_price(price: np.ndarray, size: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The mean price at which a market order of this size would trade on one side."""
    taken = np.clip(order - (size.cumsum(axis=0) - size), 0, size)
    return ratio(np.nansum(taken * price, axis=0), taken.sum(axis=0))


def _sweep(price: np.ndarray, depth: np.ndarray, order: np.ndarray) -> np.ndarray:
    """How far one side's best price would give way to an exponentially sized order with this mean."""
    emptied = np.exp(-ratio(depth[:-1], order))
    return np.nansum(emptied * np.abs(np.diff(price, axis=0)), axis=0)
