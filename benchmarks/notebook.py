"""The notebook baseline: what people run today, written as they write it.

Raw columns, five shuffled folds, one fit after another on all cores, 200 rounds at step 0.1, a plain mean.
Usage: python -m benchmarks.notebook JOB TEST OUT
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from benchmarks.plain import as_bars, asset_weights, read, residual_target

SHARED = {"n_estimators": 200, "learning_rate": 0.1, "random_state": 0}
LIGHTGBM = {
    "num_leaves": 64,
    "reg_lambda": 10,
    "min_child_weight": 6,
    "colsample_bytree": 0.8,
    "subsample": 0.8,
    "subsample_freq": 4,
    "verbosity": -1,
}
XGBOOST = {
    "max_depth": 5,
    "reg_lambda": 10,
    "subsample": 0.7,
    "colsample_bytree": 0.7,
    "colsample_bylevel": 0.7,
}
CATBOOST = {
    "depth": 5,
    "bootstrap_type": "Bernoulli",
    "use_best_model": True,
    "early_stopping_rounds": 100,
    "verbose": False,
    "allow_writing_files": False,
}


def boosted(x: pd.DataFrame, y: pd.Series, test: pd.DataFrame, classify: bool) -> pd.DataFrame:
    """The mean of the 15 models' forecasts: one column, or one for each class."""
    import catboost
    import lightgbm
    import xgboost
    from sklearn.model_selection import KFold

    known = y.notna()
    rows, new = x[known].to_numpy(float), test[x.columns].to_numpy(float)
    labels, names = pd.factorize(y[known], sort=True) if classify else (y[known].to_numpy(), [y.name])
    kind, forecasts = "Classifier" if classify else "Regressor", []
    for train, valid in KFold(5, shuffle=True, random_state=0).split(rows):
        fitted, held = (rows[train], labels[train]), (rows[valid], labels[valid])
        models = [
            getattr(lightgbm, f"LGBM{kind}")(**SHARED, **LIGHTGBM).fit(*fitted, eval_set=[fitted, held]),
            getattr(xgboost, f"XGB{kind}")(**SHARED, **XGBOOST).fit(
                *fitted, eval_set=[fitted, held], verbose=False
            ),
            getattr(catboost, f"CatBoost{kind}")(**SHARED, **CATBOOST).fit(*fitted, eval_set=held),
        ]
        forecasts += [model.predict_proba(new) if classify else model.predict(new) for model in models]
    return pd.DataFrame(np.mean(forecasts, axis=0), columns=names)


def crypto(job: dict[str, Any], train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    train, test = as_bars(train), as_bars(test)
    if "Target" not in train:
        train["Target"] = residual_target(train, asset_weights(train, job.get("assets")))
    assets = pd.Index(train["Asset_ID"].unique()).sort_values()

    def columns(bars: pd.DataFrame) -> pd.DataFrame:
        return bars[["Open", "High", "Low", "Close", "Volume"]].assign(
            upper_shadow=bars["High"] - np.maximum(bars["Open"], bars["Close"]),
            lower_shadow=np.minimum(bars["Open"], bars["Close"]) - bars["Low"],
            asset=assets.get_indexer(bars["Asset_ID"]),
        )

    return boosted(columns(train), train["Target"], columns(test), classify=False)


def orderbook(job: dict[str, Any], train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    x = train.filter(regex="^n_|^amount_delta$")
    labels = train.filter(like="label_")
    return pd.DataFrame({name: boosted(x, labels[name], test, True).idxmax(axis=1) for name in labels})


def volume(job: dict[str, Any], train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    from sklearn.ensemble import RandomForestRegressor

    def slots(days: pd.DataFrame) -> pd.DataFrame:
        return days.filter(like=":").interpolate(axis=1, limit_direction="both").fillna(0)

    if "labels" in job:
        train = train.merge(pd.read_csv(job["labels"], sep=";"), on="ID")
    train = train.dropna(subset="TARGET")
    forest = RandomForestRegressor(50, max_depth=15, max_features=40, n_jobs=-1, random_state=0)
    return pd.DataFrame({"TARGET": forest.fit(slots(train), train["TARGET"]).predict(slots(test))})


def tabular(job: dict[str, Any], train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    name = job["target"]
    y = train.pop(name)
    for column in train.select_dtypes(exclude=["number", "bool"]):
        levels = pd.Index(train[column].dropna().unique()).sort_values()
        train[column], test[column] = levels.get_indexer(train[column]), levels.get_indexer(test[column])
    x, test = (frame.replace([np.inf, -np.inf], np.nan) for frame in (train, test))
    classify = not pd.api.types.is_numeric_dtype(y) or y.nunique() <= 10
    forecast = boosted(x, y, test, classify)
    if forecast.shape[1] <= 2:
        return pd.DataFrame({name: forecast.iloc[:, -1]})
    return forecast.add_prefix(f"{name}_prob_").assign(**{name: forecast.idxmax(axis=1)})


def main(job_file: Path, test: Path, out: Path) -> None:
    job = YAML(typ="safe").load(job_file)
    job |= {key: str(job_file.parent / job[key]) for key in ("assets", "labels") if key in job}
    train = read(job_file.parent / source for source in np.atleast_1d(job["data"]))
    recipe = {"crypto": crypto, "orderbook": orderbook, "volume": volume, "tabular": tabular}[job["recipe"]]
    recipe(job, train, read([test])).to_parquet(out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
