"""Suites for any table: each column, then the labels."""

import pandas as pd

from foldcast.expectations.suites import Suite, feed_check
from foldcast.reading.layout import BOOKKEEPING, FILE, ROW
from foldcast.recipes.tabular.columns import kind_of
from foldcast.recipes.tabular.recipe import Tabular

MOSTLY_MISSING = 0.5
_MOST_CLASSES_COUNTED = 10


def feed_suites(recipe: Tabular, good: pd.DataFrame) -> list[Suite]:
    target = good[recipe.target_column]
    table = good.drop(columns=[recipe.target_column, *BOOKKEEPING])
    described = [
        (name, kind_of(own), own.nunique(), round(own.isna().mean(), 3)) for name, own in table.items()
    ]
    sizes = target.value_counts()
    sizes = sizes[sizes > 0]
    has_classes = recipe.options.task != "regression" and (
        kind_of(target) == "text" or len(sizes) <= _MOST_CLASSES_COUNTED
    )
    whole = {
        "different labels": [len(sizes)],
        "rows without a label": [int(target.isna().sum())],
        "repeated rows": [int(good.drop(columns=[FILE, ROW]).duplicated().sum())],
    }
    k = recipe.fold_count
    return [
        Suite(
            "columns",
            pd.DataFrame(described, columns=["column", "kind", "different values", "share missing"]),
            [
                feed_check("constant_column", "Every column has different values", "different values", low=2),
                feed_check(
                    "sparse_column",
                    f"No column is more than {MOSTLY_MISSING:.0%} empty",
                    "share missing",
                    high=MOSTLY_MISSING,
                ),
            ],
            unit="columns",
        ),
        Suite(
            "classes",
            sizes.rename_axis("class").reset_index(name="rows")[: None if has_classes else 0],
            [
                feed_check(
                    "rare_class", f"Every class has at least {k} rows, one for each fold", "rows", low=k
                )
            ],
            unit="classes",
        ),
        Suite(
            "labels",
            pd.DataFrame(whole),
            [
                feed_check(
                    "one_label", "The target has different values", "different labels", low=2, action="refuse"
                ),
                feed_check("unlabelled", "Every row has a label", "rows without a label", high=0),
                feed_check("repeated_rows", "No row repeats another exactly", "repeated rows", high=0),
            ],
            unit="table",
        ),
    ]
