import numpy as np
import pytest

from foldcast.research.backtest import Book, Panel, deciles, neutral_weights, payoff, trade
from foldcast.research.paying import answer_for


def panel(table):
    """Bars in rows and assets in columns. NaN is absent."""
    table = np.array(table, dtype=float)
    bar, asset = np.nonzero(~np.isnan(table))
    return Panel(bar, asset, table[bar, asset])


PRICES = panel([[50, 100], [100, 100], [110, 100], [110, 80], [99, 80]])
SIGNALS = panel([[2, 1], [2, 1], [1, 2]])


def test_a_tiny_case_matches_the_working_by_hand():
    # Bar 0  A doubles before the first signal can be traded, which earns nothing.
    # Bar 1  Buy 0.5 of A and sell 0.5 of B.                                   traded 1
    # Bar 2  A gains 10%: +0.05. Trim A from 0.55 to 0.5.                      traded 0.05
    # Bar 3  B loses 20%: +0.10. A from 0.5 to -0.5, B from -0.4 to 0.5.       traded 1.9
    # Bar 4  A loses 10%: +0.05. Close A's -0.45 and B's 0.5.                  traded 0.95
    book = trade(SIGNALS, PRICES, hold=1)
    assert book.profit == pytest.approx([0, 0, 0.05, 0.10, 0.05])
    assert book.traded == pytest.approx([0, 1, 0.05, 1.9, 0.95])

    found = payoff(book, day=np.arange(5.0), hold=1, fee=0.06)
    after_fees = np.array([-0.06, 0.047, -0.014, -0.007])
    assert found.gross == pytest.approx(0.2)
    assert found.net == pytest.approx(-0.034)
    assert found.curve["net"] == pytest.approx([0, -0.06, -0.013, -0.027, -0.034])
    assert found.drawdown == pytest.approx(0.06)
    assert found.turnover == pytest.approx(3.9 / 4)
    assert found.break_even == pytest.approx(0.2 / 3.9)
    assert found.sharpe.value == pytest.approx(after_fees.mean() / after_fees.std() * 365.25**0.5)
    assert payoff(book, np.arange(5.0), 1, found.break_even).net == pytest.approx(0)


def test_a_signal_that_knows_only_the_next_bar_earns_nothing():
    prices = panel([[100, 100], [120, 100], [120, 100], [120, 100]])
    assert not trade(panel([[1, 0]]), prices, hold=2).profit.any()


def test_overlapping_horizons_count_a_return_once():
    prices = np.full((10, 2), 100.0)
    prices[5:, 0] = 110
    signals = panel([[1, 0]] * 6)
    book = trade(signals, panel(prices), hold=3)
    assert np.nansum(book.earned) == pytest.approx(0.3)  # three signals span the jump
    assert book.profit.sum() == pytest.approx(0.05)  # but half the capital made 10% once


def test_weights_are_half_long_and_half_short_by_rank():
    signals = panel([[1, 2, 30, 400], [5, 5, 5, 5], [1, 1, 9, np.nan], [7, np.nan, np.nan, np.nan]])
    expected = [-3 / 8, -1 / 8, 1 / 8, 3 / 8, 0, 0, 0, 0, -0.25, -0.25, 0.5, 0]
    assert neutral_weights(signals) == pytest.approx(expected)


def test_the_book_matches_a_ledger_kept_bar_by_bar_with_gaps():
    random, hold = np.random.default_rng(0), 4
    close = 100 * np.exp(random.normal(0, 0.02, (60, 5)).cumsum(axis=0))
    close[:-1][random.random((59, 5)) < 0.15] = np.nan
    forecast = np.where(np.isnan(close), np.nan, random.normal(size=close.shape))[:50]
    forecast[20:23] = np.nan
    signals = panel(forecast)
    asked = np.zeros(close.shape)
    asked[signals.bar, signals.asset] = neutral_weights(signals)

    units, last, profit, traded = np.zeros(5), np.zeros(5), np.zeros(60), np.zeros(60)
    for bar in range(60):
        live = [asked[t] for t in range(max(0, bar - hold), bar) if t in signals.bar]
        wanted = np.mean(live, axis=0) if live else np.zeros(5)
        for asset in np.flatnonzero(~np.isnan(close[bar])):
            price = close[bar, asset]
            profit[bar] += units[asset] * (price - last[asset])
            traded[bar] += abs(wanted[asset] - units[asset] * price)
            units[asset], last[asset] = wanted[asset] / price, price

    book = trade(signals, panel(close), hold)
    assert book.profit == pytest.approx(profit)
    assert book.traded == pytest.approx(traded)


def test_deciles_hold_the_return_beyond_the_other_assets():
    # The favoured asset returns 10%, 0 and 0 while held, and the other 0, -20% and -10%.
    low, high = deciles(SIGNALS, trade(SIGNALS, PRICES, hold=1).earned, hold=1, parts=2)
    assert (low.forecast, high.forecast) == (1, 2)
    assert high.excess.value == pytest.approx((0.05 + 0.10 + 0.05) / 3)
    assert low.excess.value == pytest.approx(-high.excess.value)


def test_a_losing_signal_has_no_break_even_fee():
    book = trade(panel([[1, 2], [1, 2], [2, 1]]), PRICES, hold=1)
    assert payoff(book, np.arange(5.0), 1, fee=0).break_even is None


def steady_profit(fee=0.0, crossed=False):
    profit = np.random.default_rng(0).normal(0.01, 0.01, 200)
    return payoff(Book(profit, np.ones(200), profit), np.arange(200.0), 1, fee, crossed)


def test_intervals_from_k_folds_are_wider_by_the_root_of_two():
    forecast, earned = np.random.default_rng(0).normal(size=(2, 200, 3))
    plain, wide = (
        [
            steady_profit(crossed=crossed).sharpe,
            deciles(panel(forecast), earned.ravel(), 1, 2, crossed)[0].excess,
        ]
        for crossed in (False, True)
    )
    assert [s.high - s.low for s in wide] == pytest.approx([2**0.5 * (s.high - s.low) for s in plain])


@pytest.mark.parametrize(
    ("fee", "crossed", "leaky", "answer"),
    [
        (0, False, False, "It pays"),
        (0.01, False, False, "It may pay"),
        (0, True, False, "It may pay"),
        (0, True, True, "Leaky folds cannot show a profit"),
        (0.02, True, True, "It does not pay"),
    ],
)
def test_only_forecasts_from_the_past_alone_can_be_said_to_pay(fee, crossed, leaky, answer):
    assert answer_for(steady_profit(fee, crossed), crossed, leaky) == answer
