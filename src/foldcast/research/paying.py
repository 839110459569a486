"""Puts the job's out-of-fold blend through the backtest, and says what came of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldcast.dataset import dataset_frame
from foldcast.evaluation import BLEND, OutOfFold
from foldcast.research.backtest import Decile, Panel, Payoff, deciles, payoff, trade
from foldcast.snapshot import Snapshot
from foldcast.splitting import Plan

PAYS, MAY_PAY, LOSES = "It pays", "It may pay", "It does not pay"
LEAKY = "Leaky folds cannot show a profit"


@dataclass(frozen=True)
class Pays:
    start: str
    """The time of the first signal."""
    deciles: list[Decile]
    portfolio: Payoff | None
    """None where there are no two assets to rank."""
    answer: str | None
    """How the verdict on the portfolio opens."""
    verdict: list[str]


def does_it_pay(plan: Plan, snapshot: Snapshot, result: OutOfFold) -> Pays | None:
    """None where the recipe forecasts nothing that can be traded."""
    dataset, recipe = plan.dataset, plan.dataset.recipe
    frame, at = dataset_frame(dataset, snapshot)
    price, clock = recipe.prices(frame), recipe.clock(frame)
    if price is None or clock is None:
        return None
    hold = max(1, recipe.horizon - 1)  # the label runs from the next bar to the horizon
    asset = pd.factorize(frame[recipe.series_column])[0]
    bar, times = pd.factorize(clock)
    signalled = at[result.rows]
    first, last = bar[signalled[0]], bar[signalled[-1]] + hold + 1
    span = slice(*np.searchsorted(bar, [first, last + 1]))
    signals = Panel(bar[signalled] - first, asset[signalled], result.forecasts[BLEND][:, 0])
    book = trade(signals, Panel(bar[span] - first, asset[span], price[span]), hold)

    crossed = plan.kind != "walk_forward"
    portfolio, answer = None, None
    verdict = ["A long-short portfolio needs two or more assets whose forecasts differ."]
    if book.traded.any():
        days = (times[first : last + 1] - times[first]) / recipe.day
        portfolio = payoff(book, days, hold, dataset.job.compare.fee, crossed)
        answer = answer_for(portfolio, crossed, plan.leaky)
        verdict = _verdict(answer, portfolio)
    if plan.leaky:
        verdict.append("These forecasts come from leaky folds, so no trader could have had them.")
    elif crossed:
        verdict.append("Folds also train on later days. For the past alone, set folds.kind: walk_forward.")
    by_decile = deciles(signals, book.earned, hold, crossed=crossed)
    return Pays(recipe.describe_clock(int(times[first])), by_decile, portfolio, answer, verdict)


def answer_for(found: Payoff, crossed: bool, leaky: bool) -> str:
    """Only forecasts from the past alone can show that it pays."""
    if found.net <= 0:
        return LOSES
    if leaky:
        return LEAKY
    return PAYS if found.sharpe.low > 0 and not crossed else MAY_PAY


def basis_points(share: float) -> str:
    return f"{round(share * 1e4, 2):g} bp"


def _verdict(answer: str, found: Payoff) -> list[str]:
    sharpe = f"{found.sharpe.value:.1f} (95%: {found.sharpe.low:.1f} to {found.sharpe.high:.1f})"
    return [
        f"{answer} at a fee of {basis_points(found.fee)}: a long-short portfolio returns {found.net:+.1%} "
        f"of its capital in {found.days:,.1f} days, with a Sharpe ratio of {sharpe} "
        f"and a worst drawdown of {found.drawdown:.1%}.",
        f"Before fees it returns {found.gross:+.1%}, and trades {found.turnover:,.2f} × its capital a day"
        + (f", so it breaks even at {basis_points(found.break_even)}." if found.break_even else "."),
    ]
