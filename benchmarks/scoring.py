"""Scores a prediction file against the truth, without foldcast's own metrics.

A prediction file has a row for each test row and a column for each target: the value, the class, or the
probability of the class that sorts last. For more than two classes it also has `TARGET_prob_CLASS`.
"""

import numpy as np
import pandas as pd
from sklearn import metrics

from foldcast.job import Job


def correlation(y: pd.Series, forecast: pd.Series, weight: pd.Series | None) -> float:
    matrix = np.cov(y, forecast, aweights=weight)
    return float(matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1]))


def score(job: Job, truth: pd.DataFrame, predictions: pd.DataFrame) -> tuple[str, float]:
    """The metric's name and value. Rows without a label are left out; a missing forecast is an error."""
    if len(truth) != len(predictions):
        raise ValueError(f"{len(predictions):,} predictions for {len(truth):,} test rows")
    if job.recipe == "orderbook":
        each = [
            metrics.f1_score(truth[name].dropna(), predictions[name][truth[name].notna()], average="macro")
            for name in truth.filter(like="label_")
        ]
        return "mean macro-F1", float(np.mean(each))

    name = job.target or {"crypto": "Target", "volume": "TARGET"}[job.recipe]
    known = truth[name] > 0 if job.recipe == "volume" else truth[name].notna()
    truth, predictions = truth[known], predictions[known]
    y, forecast = truth[name], predictions[name]
    if job.recipe == "crypto":
        return "correlation", correlation(y, forecast, truth.get("weight"))
    if job.recipe == "volume":
        return "MAPE %", 100 * metrics.mean_absolute_percentage_error(y, forecast)
    if columns := sorted(column for column in predictions if column.startswith(f"{name}_prob_")):
        named = f"{name}_prob_" + y.astype(str)
        return "log loss", metrics.log_loss(named, predictions[columns], labels=columns)
    if y.nunique() == 2:
        return "log loss", metrics.log_loss(y, forecast)
    return "RMSE", metrics.root_mean_squared_error(y, forecast)
