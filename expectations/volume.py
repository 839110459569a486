"""Suites for mornings of volume: each row, then the gaps by slot and by row, and the labels by date."""

import pandas as pd

from foldcast.expectations.suites import Suite, feed_check
from foldcast.recipes.days import DATE
from foldcast.recipes.volume.layout import ID, PRODUCT, TARGET, slots_of
from foldcast.recipes.volume.recipe import Volume


def feed_suites(recipe: Volume, good: pd.DataFrame) -> list[Suite]:
    options, slots = recipe.options, slots_of(good)
    empty = good[slots].isna()
    by_slot = pd.DataFrame({"slot": slots, "share empty": empty.mean().round(4).to_numpy()})
    rows = good[[ID, DATE, PRODUCT, TARGET]].assign(
        **{
            "empty slots": empty.sum(axis=1),
            "share filled": 1 - empty.mean(axis=1),
            "labels missing": good[TARGET].isna().astype(int),
            "zero targets": (good[TARGET] == 0).astype(int),
            "other rows": good.groupby([DATE, PRODUCT], observed=True)[DATE].transform("size") - 1,
        }
    )
    newest = good.loc[good[DATE] == good[DATE].max(), slots]
    traded = "rows with volume on the newest date"
    return [
        Suite(
            "slots",
            by_slot.sort_values("share empty", ascending=False, ignore_index=True),
            [
                feed_check(
                    "sparse_slots",
                    f"No slot is empty in more than {options.drop_above:.0%} of rows (options.drop_above)",
                    "share empty",
                    high=options.drop_above,
                )
            ],
            unit="slots",
        ),
        Suite(
            "mornings",
            rows,
            [
                feed_check("gaps", "No row has an empty slot", "empty slots", high=0),
                feed_check(
                    "sparse_rows",
                    f"Every row has {options.min_filled:.0%} of its slots filled; others get the fallback",
                    "share filled",
                    low=options.min_filled,
                ),
                feed_check(
                    "unlabelled",
                    "Every row has a label; the others are not trained on",
                    "labels missing",
                    high=0,
                ),
                feed_check(
                    "zero_target",
                    f"No {TARGET} is 0; MAPE is undefined there, so such rows are not trained on or scored",
                    "zero targets",
                    high=0,
                ),
                feed_check("doubled_day", "No product has two rows on one date", "other rows", high=0),
            ],
        ),
        Suite(
            "market",
            pd.DataFrame({traded: [(newest > 0).any(axis=1).sum()]}),
            [
                feed_check(
                    "dead_feed", "The feed is alive: something traded on the newest date", traded, low=1
                )
            ],
            unit="table",
        ),
    ]
