"""Suites for a panel of bars: each row, then the feed as a whole."""

import numpy as np
import pandas as pd

from foldcast.expectations.suites import Suite, feed_check
from foldcast.recipes.base import DAY
from foldcast.recipes.crypto.recipe import ASSET, PRICES, TIME, Crypto

STUCK_BARS = 120
JUMP = 5
"""A factor between one close and the next."""
COLLAPSED = 0.1
"""Of an asset's usual volume."""


def feed_suites(recipe: Crypto, good: pd.DataFrame) -> list[Suite]:
    grid = recipe.grid(good)
    step = grid.steps(good[TIME].to_numpy().view(np.int64))
    day = max(5, DAY // grid.interval)
    steps = step[np.diff(step, prepend=step[0] - 1) > 0]
    by_asset = good.groupby(ASSET, observed=True).indices
    assets = pd.DataFrame(
        [{"asset": name} | _asset(good, rows, step, steps, day) for name, rows in by_asset.items()]
    )
    live = assets[assets["bars since its last"] < day]

    after = np.flatnonzero(np.diff(steps) > 1)
    resumed = good[TIME].iloc[np.searchsorted(step, steps[after + 1])].to_numpy()
    outages = pd.DataFrame({"resumed at": resumed, "bars missing": np.diff(steps)[after] - 1})
    market = {
        "share of assets with a stuck price now": [(live["bars stuck now"] >= STUCK_BARS).mean()],
        "highest share of usual volume": [live["share of usual volume"].astype(float).max()],
    }
    return [
        Suite(
            "outages",
            outages.sort_values("bars missing", ascending=False, ignore_index=True),
            [
                feed_check(
                    "outages", "There is no gap in which all assets are missing", "bars missing", high=0
                )
            ],
            unit="gaps",
        ),
        Suite(
            "assets",
            assets,
            [
                feed_check("gaps", "No asset misses bars that others have", "bars missing", high=0),
                feed_check("zero_volume", "No bar has zero volume", "zero-volume bars", high=0),
                feed_check(
                    "stuck_price",
                    f"No asset trades at unchanged prices for {STUCK_BARS} bars in a row",
                    "most bars stuck",
                    high=STUCK_BARS - 1,
                ),
                feed_check(
                    "price_jump",
                    f"No close jumps more than {JUMP}-fold, as after a split or a wrong unit",
                    "largest jump",
                    high=JUMP,
                ),
                feed_check(
                    "vanished_asset",
                    f"Every asset is among the last {day:,} bars",
                    "bars since its last",
                    high=day - 1,
                ),
            ],
            unit="assets",
        ),
        Suite(
            "market",
            pd.DataFrame(market).round(3),
            [
                feed_check(
                    "frozen_feed",
                    f"The feed is alive: the share of assets with one price for the last {STUCK_BARS} bars "
                    "is at most 0.5",
                    "share of assets with a stuck price now",
                    high=0.5,
                    action="refuse",
                ),
                feed_check(
                    "volume_collapse",
                    f"In the last {day:,} bars, some asset traded at least {COLLAPSED} of its usual volume",
                    "highest share of usual volume",
                    low=COLLAPSED,
                    action="refuse",
                ),
            ],
            unit="table",
        ),
    ]


def _asset(good: pd.DataFrame, rows: np.ndarray, step: np.ndarray, steps: np.ndarray, day: int) -> dict:
    first, last = np.searchsorted(steps, step[rows[[0, -1]]])
    volume = good["Volume"].to_numpy()[rows]
    # A bar without trades repeats the last price by right, so only bars with volume can be stuck.
    traded = rows[volume > 0]
    moved = np.zeros(max(0, len(traded) - 1), dtype=bool)
    for name in PRICES:
        moved |= np.diff(good[name].to_numpy()[traded]) != 0
    runs = np.diff(np.flatnonzero(np.concatenate([[True], moved, [True]])))
    jumps = np.abs(np.diff(np.log(good["Close"].to_numpy()[rows]), prepend=np.nan))
    jumps[0] = 0
    days = min(len(volume) // day, 31)
    daily = volume[len(volume) - days * day :].reshape(days, day).sum(axis=1)
    usual = np.median(daily[:-1]) if days > 2 else 0
    return {
        "bars": len(rows),
        "bars missing": last - first + 1 - len(rows),
        "zero-volume bars": len(rows) - len(traded),
        "most bars stuck": runs.max(),
        "bars stuck now": runs[-1],
        "last moved": str(good[TIME].iloc[traded[-runs[-1]]]) if len(traded) else "",
        "largest jump": round(np.exp(min(jumps.max(), 700)), 3),
        "jumped at": str(good[TIME].iloc[rows[jumps.argmax()]]),
        "bars since its last": len(steps) - 1 - last,
        "share of usual volume": round(daily[-1] / usual, 3) if usual else np.nan,
    }
