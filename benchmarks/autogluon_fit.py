"""AutoGluon's part, run by the Python of its own environment on the files that `handover` wrote.

Usage: python -m benchmarks.autogluon_fit FOLDER SECONDS_FOR_A_TARGET
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor


def main(folder: Path, seconds: float) -> None:
    train, test = pd.read_parquet(folder / "train.parquet"), pd.read_parquet(folder / "test.parquet")
    features = list(test.columns.drop("_scale"))
    clock = ["_clock"] if "_clock" in train else []
    weight = ["_weight"] if train["_weight"].nunique() > 1 else []
    for number, classes in enumerate(json.loads((folder / "task.json").read_text())["classes"]):
        label = f"_y{number}"
        rows = train[[*features, *clock, *weight, label]].dropna(subset=label).reset_index(drop=True)
        predictor = TabularPredictor(
            label,
            problem_type={0: "regression", 2: "binary"}.get(classes, "multiclass"),
            # The libraries compute these themselves. Any other metric would call Python in every round.
            eval_metric="log_loss" if classes else "root_mean_squared_error",
            sample_weight=next(iter(weight), None),
            path=str(folder / f"models{number}"),
            # The time cuts the folds. As a feature it would only let the trees memorise dates.
            learner_kwargs={"ignored_columns": clock},
        ).fit(
            rows.astype({label: int}) if classes else rows,
            hyperparameters={"GBM": {}, "XGB": {}, "CAT": {}},
            num_bag_folds=5,
            num_bag_sets=1,
            num_stack_levels=0,
            time_limit=seconds,
            validation_structure={"time_on": "_clock"} if clock else None,
        )
        if classes:
            both = predictor.predict_proba_oof(), predictor.predict_proba(test[features])
            held, forecast = (own.reindex(columns=range(classes), fill_value=0.0) for own in both)
        else:
            held, forecast = predictor.predict_oof().to_frame(), predictor.predict(test[features]).to_frame()
        # AutoGluon drops the rows of a very rare class, so they have no out-of-fold forecast.
        np.save(folder / f"held{number}.npy", held.reindex(rows.index).fillna(held.mean()).to_numpy(float))
        np.save(folder / f"forecast{number}.npy", forecast.to_numpy(float))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
