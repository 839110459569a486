"""Default parameters, by the size of the table.

The three libraries grow different trees, so that their errors differ: LightGBM deep and narrow ones,
XGBoost shallow ones, and CatBoost its symmetric ones. Early stopping finds each one's number of rounds.

A `sparse` table is mostly target-encoded categories with many levels. Their means are noisy and much alike,
so its trees are deeper and split more at random, and the average over the folds takes the noise out.
It also takes larger steps, which save a quarter of its time and cost almost no score.
"""

from typing import Any

import numpy as np

from foldcast.job import Job, Params

_SMALL = 4_000
"""Up to this many training rows a fit is so quick that it can afford the smallest steps."""
_ORDERED_ROWS, _ORDERED_COLUMNS = 5_000, 50
_RANDOM_SPLITS: dict[str, dict[str, Any]] = {
    "lightgbm": {"extra_trees": True},
    "xgboost": {"colsample_bynode": 0.15},
}


def default_params(model: str, rows: int, features: int, sparse: bool) -> Params:
    growth = max(1.0, rows / _SMALL)
    step = min(0.15, (0.042 if sparse else 0.03) * growth ** (1 / 3))
    deeper = int(np.log10(growth) * 2)
    leaf_rows = int(np.clip(rows**0.5 / 5, 2, 100))
    column_share = float(np.clip(2.2 / features**0.5, 0.1, 0.8))
    shared = {
        "rounds": min(round(90 / step), 20 + rows),  # a tiny table has too few rows to stop early by
        "patience": round(2 / step),
        "learning_rate": step,
        "leaf_rows": leaf_rows,
        "row_share": 0.8,
        "column_share": column_share,
        "l2": 3,
    }
    own: dict[str, dict[str, float]] = {
        "lightgbm": {"depth": 7 + deeper, "leaves": round(min(128, 16 * growth**0.4))},
        "xgboost": {"depth": 3 + deeper, "learning_rate": 1.5 * step, "leaf_rows": leaf_rows // 2},
        "catboost": {
            "depth": 6 + deeper // 3,
            "learning_rate": 1.8 * step,
            "patience": round(1.5 / step),
            # CatBoost's time grows with its bins and columns, much more than the others' does.
            "bins": 255 if growth < 2 else 64,
            "column_share": column_share**0.5 if growth < 2 else column_share,
        },
    }
    chosen = shared | own.get(model, {})
    if sparse:
        few_rows = max(2, leaf_rows // 5)
        own = {
            "lightgbm": {
                "depth": 12,
                "leaves": round(min(128, 25 * growth**0.4)),
                "leaf_rows": few_rows,
                "l2": 5,
            },
            "xgboost": {
                "depth": 7 + deeper,
                "column_share": 0.6,
                "row_share": 0.6,
                "l2": 10,
                "leaf_rows": few_rows,
            },
            "catboost": {
                "depth": min(8, 7 + deeper),
                "learning_rate": 1.2 * step,
                "column_share": 0.6 * column_share,
            },
        }
        chosen |= {"bins": 32} | own.get(model, {})
    return Params.model_validate({name: round(value, 3) for name, value in chosen.items()})


def default_native(
    model: str, rows: int, columns: int, classes: int, sparse: bool, job: Job
) -> dict[str, Any]:
    if sparse:
        return _RANDOM_SPLITS.get(model, {})
    # CatBoost's ordered boosting overfits less. At three times the cost, it pays on small binary tables.
    pays = classes == 2 and rows <= _ORDERED_ROWS and columns <= _ORDERED_COLUMNS
    symmetric = job.native.get("catboost", {}).get("grow_policy", "SymmetricTree") == "SymmetricTree"
    return {"boosting_type": "Ordered"} if model == "catboost" and pays and symmetric else {}
