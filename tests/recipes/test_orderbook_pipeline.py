"""Order books from files to forecasts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import foldcast
from foldcast.errors import DataError
from foldcast.jobfile import load_job
from foldcast.recipes.orderbook.simulate import simulate_session
from foldcast.store import Store

LABELS = ["label_5", "label_10", "label_20", "label_40", "label_60"]


@pytest.fixture(scope="module")
def trained(simulated_job, server):
    job = simulated_job("orderbook", 9_000, folds={"k": 2}, models=["xgboost"])
    return job, foldcast.retrain(job)


@pytest.fixture(scope="module")
def session(trained):
    rows = simulate_session(80, date=9, limit=True).drop(columns=LABELS)
    return rows, foldcast.predict(trained[0], rows)


def test_five_horizons_are_learned_and_score_as_reported_on_later_sessions(trained):
    job, outcome = trained
    forecast, truth = (
        foldcast.predict(job, job.parent / "test"),
        pd.read_parquet(job.parent / "truth.parquet"),
    )
    assert forecast["time"].tolist() == truth["time"].tolist()
    scored = np.mean([f1_score(truth[name], forecast[name], average="macro") for name in LABELS])
    assert not outcome.leaky
    assert scored > outcome.scores["naive"][0] + 0.1
    assert scored == pytest.approx(outcome.score, abs=0.05)


def test_one_sided_books_reach_the_models(session):
    _, forecast = session
    assert forecast["status"].tolist() == ["cold"] * 19 + ["ok"] * 61
    np.testing.assert_allclose(forecast.filter(like="label_5_prob").sum(axis=1), 1, atol=1e-5)


def test_the_order_of_rows_and_columns_and_extra_columns_change_nothing(trained, session):
    rows, expected = session
    forecast = foldcast.predict(trained[0], rows.iloc[::-1, ::-1].assign(remark="x", label_5=7))
    pd.testing.assert_frame_equal(forecast[::-1].reset_index(drop=True), expected)


def test_an_unseen_symbol_is_scored_like_any_other(trained, session):
    rows, expected = session
    forecast = foldcast.predict(trained[0], rows.assign(sym="NEW"))
    pd.testing.assert_frame_equal(forecast.drop(columns="sym"), expected.drop(columns="sym"))


def test_a_missing_column_is_named(trained, session):
    with pytest.raises(DataError, match="missing column 'n_asize4'"):
        foldcast.predict(trained[0], session[0].drop(columns="n_asize4"))


def test_an_infinite_price_gets_the_fallback_and_spoils_no_other_row(trained, session):
    rows = session[0].assign(n_midprice=session[0]["n_midprice"].mask(session[0].index == 40, np.inf))
    forecast = foldcast.predict(trained[0], rows)
    assert forecast["status"][39:42].tolist() == ["ok", "fallback_bad", "ok"]
    assert np.isfinite(forecast.filter(like="label_")).all(axis=None)


def test_the_classic_method_is_leaky_and_takes_the_likeliest_class(simulated_job, server):
    options = {"method": "classic", "thresholds": {10: 0.0005}}
    job = simulated_job("orderbook", 1_800, options=options, folds={"k": 2}, models=["lightgbm", "xgboost"])
    assert foldcast.retrain(job).leaky
    [target] = Store(load_job(job).name).champion().manifest["targets"]
    assert (target["weights"], target["factors"]) == ({"lightgbm": 0.5, "xgboost": 0.5}, [1, 1, 1])


def test_a_class_absent_from_a_fold_of_compressed_files_still_gets_a_column(tmp_path, write_job, server):
    (tmp_path / "train").mkdir()
    for date in range(2):
        rows = simulate_session(400, date=date)
        rows["label_10"] = rows["label_10"].clip(lower=date)
        rows.to_csv(tmp_path / "train" / f"{date}.csv.gz", index=False)
    settings = {"options": {"thresholds": {10: 0.0005}}, "folds": {"k": 2}, "params": {"rounds": 5}}
    job = write_job(tmp_path, recipe="orderbook", data="train", **settings)
    assert foldcast.retrain(job).fits["run"] == 6
    probabilities = foldcast.predict(job, simulate_session(30, date=2)).filter(like="_prob_")
    assert probabilities.shape == (30, 3)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
