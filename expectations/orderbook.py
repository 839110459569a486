"""Suites for order-book snapshots: each row, then each session."""

import numpy as np
import pandas as pd

from foldcast.expectations.suites import Suite, feed_check
from foldcast.recipes.orderbook.layout import AMOUNTS, ASK_SIZES, BID_SIZES, PRICES, SYMBOL
from foldcast.recipes.orderbook.recipe import OrderBook
from foldcast.recipes.orderbook.sessions import DAY

STUCK_ROWS = 400


def feed_suites(recipe: OrderBook, good: pd.DataFrame) -> list[Suite]:
    recipe = recipe.learn(good)
    sessions = recipe.sessions(good)
    order, clock = sessions.order, sessions.clock
    first = np.flatnonzero(sessions.opens)
    last = np.append(first[1:], len(order)) - 1
    one_sided = ((good[BID_SIZES[0]] == 0) | (good[ASK_SIZES[0]] == 0)).to_numpy()[order]
    # A book at its price limit may rightly stand still.
    changed = sessions.opens | one_sided
    for name in (*PRICES, *AMOUNTS):
        changed[1:] |= np.diff(good[name].to_numpy()[order]) != 0
    row = np.arange(len(order))
    stuck = row + 1 - np.maximum.accumulate(np.where(changed, row, 0))
    table = pd.DataFrame(
        {
            "symbol": good[SYMBOL].array[order[first]],
            "opens at": [recipe.describe_clock(time) for time in clock[first].tolist()],
            "rows": last - first + 1,
            "rows missing": np.rint((clock[last] - clock[first]) / recipe.step) - (last - first),
            "one-sided rows": np.add.reduceat(one_sided, first, dtype=np.int64),
            "most rows stuck": np.maximum.reduceat(stuck, first),
        }
    )
    newest = clock[last] // DAY == clock.max() // DAY
    frozen = pd.Series(stuck[last] >= STUCK_ROWS)[newest].groupby(table["symbol"], observed=True).last()
    share = "share of symbols with a stuck book now"
    return [
        Suite(
            "sessions",
            table,
            [
                feed_check("gaps", "No session misses rows", "rows missing", high=0),
                feed_check(
                    "one_sided",
                    "Both sides have orders; one is rightly empty at a price limit",
                    "one-sided rows",
                    high=0,
                ),
                feed_check(
                    "stuck_book",
                    f"No book is unchanged for {STUCK_ROWS} rows in a row",
                    "most rows stuck",
                    high=STUCK_ROWS - 1,
                ),
            ],
            unit="sessions",
        ),
        Suite(
            "market",
            pd.DataFrame({share: [round(frozen.mean(), 3)]}),
            [
                feed_check(
                    "frozen_feed",
                    "The feed is alive: the newest books of at most half the symbols are stuck",
                    share,
                    high=0.5,
                    action="refuse",
                )
            ],
            unit="table",
        ),
    ]
