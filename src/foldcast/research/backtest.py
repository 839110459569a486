"""Does the forecast pay? A long-short portfolio that trades real prices one bar after the signal.

A signal at bar t is known at that bar's close, and is traded at the close of bar t + 1. Each signal asks
for a portfolio, and the book is the mean of the last `hold` of them. Profit is booked bar by bar on what is
held, so overlapping horizons count no return twice. Capital is 1 throughout, and does not compound.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldcast.bootstrap import Blocks, Score, block_count
from foldcast.metrics import Metric
from foldcast.research.ruler import mean_with_interval

_DAYS_IN_A_YEAR = 365.25
_CURVE_POINTS = 500


@dataclass(frozen=True)
class Panel:
    """Values by bar and asset, both numbered from 0, in order of bar."""

    bar: np.ndarray
    asset: np.ndarray
    value: np.ndarray


@dataclass(frozen=True)
class Book:
    """For each bar, as shares of capital."""

    profit: np.ndarray
    """Before fees."""
    traded: np.ndarray
    earned: np.ndarray
    """For each signal, its asset's return while the signal is held. NaN without a price at both ends."""


@dataclass(frozen=True)
class Decile:
    forecast: float
    excess: Score
    """The mean return while held, less that of all assets at the time; a single asset's plain return."""


@dataclass(frozen=True)
class Payoff:
    """Returns, turnover and drawdown are shares of capital. Sharpe ratios are yearly."""

    fee: float
    hold: int
    days: float
    gross: float
    net: float
    turnover: float
    """Traded in a day."""
    gross_sharpe: Score
    sharpe: Score
    drawdown: float
    break_even: float | None
    """The fee that would take all the profit. None where there is no profit to take."""
    curve: dict[str, list[float]]
    """`day` since the first signal, and the cumulative `gross` and `net` profit."""


class _MeanOverSpread(Metric):
    def terms(self, y: np.ndarray, forecast: np.ndarray) -> Iterator[np.ndarray]:
        yield from (y, y * y)

    def from_sums(self, sums: np.ndarray) -> np.ndarray:
        count, total, squares = np.moveaxis(sums, -1, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return total / np.sqrt(count * squares - total**2)


def neutral_weights(signals: Panel) -> np.ndarray:
    """By rank within each bar: half of the capital long, and half short. Tied forecasts weigh the same."""
    by_bar = pd.Series(signals.value).groupby(signals.bar)
    lean = (by_bar.rank() - (by_bar.transform("size") + 1) / 2).to_numpy()
    gross = np.bincount(signals.bar, np.abs(lean))[signals.bar]
    return np.divide(lean, gross, out=np.zeros(len(lean)), where=gross > 0)


def trade(signals: Panel, prices: Panel, hold: int) -> Book:
    """An asset without a bar cannot be traded, and is held as it is. All is sold at its last price."""
    bars = int(prices.bar[-1]) + 1
    weights, earned = neutral_weights(signals), np.full(len(signals.bar), np.nan)
    profit, traded = np.zeros(bars), np.zeros(bars)
    silent = np.where(np.bincount(signals.bar, minlength=bars) > 0, 0.0, np.nan)
    quotes = pd.Series(prices.asset).groupby(prices.asset).indices
    for asset, own in pd.Series(signals.asset).groupby(signals.asset).indices.items():
        quoted, at = quotes[asset], signals.bar[own]
        when, price = prices.bar[quoted], prices.value[quoted]
        asked = silent.copy()
        asked[at] = weights[own]
        wanted = pd.Series(asked).rolling(hold, min_periods=1).mean().shift(1).fillna(0).to_numpy()
        units = wanted[when] / price
        units[-1] = 0
        profit[when[1:]] += units[:-1] * np.diff(price)
        traded[when] += np.abs(np.diff(units, prepend=0)) * price
        close = np.full(bars + hold + 1, np.nan)
        close[when] = price
        earned[own] = close[at + 1 + hold] / close[at + 1] - 1
    return Book(profit, traded, earned)


def payoff(book: Book, day: np.ndarray, hold: int, fee: float, crossed: bool = False) -> Payoff:
    """`day` is each bar's time in days. The first bar is that of the first signal, and earns nothing.

    `crossed` is as in `Blocks`.
    """
    day = day - day[0]
    gross, net = book.profit.cumsum(), (book.profit - fee * book.traded).cumsum()
    bars = np.arange(len(day) - 1)
    blocks = Blocks.of(bars, block_count(bars, hold), crossed=crossed)
    bars_in_a_year = len(bars) / day[-1] * _DAYS_IN_A_YEAR

    def sharpe(curve: np.ndarray) -> Score:
        returns = np.diff(curve)
        ratios = blocks.resample(_MeanOverSpread(), returns, returns, np.ones(len(bars)))
        return blocks.interval(ratios * np.sqrt(bars_in_a_year))

    shown = np.unique(np.linspace(0, len(day) - 1, _CURVE_POINTS).round().astype(np.intp))
    return Payoff(
        fee=fee,
        hold=hold,
        days=float(day[-1]),
        gross=float(gross[-1]),
        net=float(net[-1]),
        turnover=float(book.traded.sum() / day[-1]),
        gross_sharpe=sharpe(gross),
        sharpe=sharpe(net),
        drawdown=float((np.maximum.accumulate(net) - net).max()),
        break_even=float(gross[-1] / book.traded.sum()) if gross[-1] > 0 else None,
        curve={"day": day[shown].tolist(), "gross": gross[shown].tolist(), "net": net[shown].tolist()},
    )


def deciles(
    signals: Panel, earned: np.ndarray, hold: int, parts: int = 10, crossed: bool = False
) -> list[Decile]:
    """From the lowest forecasts to the highest. Tied forecasts stay together, so there may be fewer."""
    known = np.isfinite(earned)
    bar, forecast, excess = signals.bar[known], signals.value[known], earned[known]
    if not len(bar):
        return []
    if np.ptp(signals.asset):
        excess = excess - np.bincount(bar, excess)[bar] / np.bincount(bar)[bar]
    blocks = Blocks.of(bar, block_count(bar, hold), crossed=crossed)
    part = np.searchsorted(np.quantile(forecast, np.arange(1, parts) / parts), forecast)
    found = []
    for number in np.unique(part):
        own = np.flatnonzero(part == number)
        mean = mean_with_interval(blocks, excess[own], np.ones(len(own)), own)
        found.append(Decile(float(forecast[own].mean()), mean))
    return found
