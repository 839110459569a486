"""Volume from files to forecasts."""

import numpy as np
import pandas as pd
import pytest

import foldcast
from foldcast.errors import DataError
from foldcast.recipes.volume.simulate import SLOT_NAMES


@pytest.fixture(scope="module")
def trained(simulated_job, server):
    job = simulated_job("volume", 3_000, params={"rounds": 40})
    return job, foldcast.retrain(job)


@pytest.fixture(scope="module")
def later(trained):
    rows = pd.read_csv(trained[0].parent / "test.csv").astype(dict.fromkeys(SLOT_NAMES, float))
    return rows, foldcast.predict(trained[0], rows)


def test_forecasts_are_positive_and_score_as_reported_on_later_days(trained, later):
    (job, outcome), (_, forecast) = trained, later
    ratio = forecast["TARGET"] / pd.read_parquet(job.parent / "truth.parquet")["TARGET"]
    scored = 100 * (ratio - 1).abs().mean()
    assert ratio.min() > 0
    assert ratio.median() < 1
    assert scored < 0.8 * outcome.scores["naive"][0]
    assert scored == pytest.approx(outcome.score, rel=0.15)
    assert "cold" not in set(forecast["status"])


def test_a_submission_is_exactly_id_and_target(trained, later, cli, tmp_path):
    job = trained[0]
    assert (
        cli("predict", job, job.parent / "test.csv", "--submission", "--out", tmp_path / "s.csv").exit_code
        == 0
    )
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "s.csv"), later[1][["ID", "TARGET"]])


def test_the_order_of_rows_and_columns_and_extra_columns_change_nothing(trained, later):
    rows, expected = later
    forecast = foldcast.predict(trained[0], rows.iloc[::-1, ::-1].assign(remark="x", **{"14:00:00": -1}))
    pd.testing.assert_frame_equal(forecast[::-1].reset_index(drop=True), expected)


def test_a_missing_slot_is_named(trained, later):
    with pytest.raises(DataError, match="missing column '13:55:00'"):
        foldcast.predict(trained[0], later[0].drop(columns="13:55:00"))


def test_empty_infinite_and_unseen_rows_get_a_positive_forecast_and_a_status(trained, later):
    rows = later[0][:5].copy()
    rows.loc[[0, 1], SLOT_NAMES] = np.nan
    rows.loc[[1, 2], "product_id"] = 998, 999
    rows.loc[3, "10:00:00"] = np.inf
    forecast = foldcast.predict(trained[0], rows)
    assert forecast["status"].tolist() == ["fallback_sparse", "fallback_sparse", "cold", "fallback_bad", "ok"]
    assert forecast["TARGET"].between(0, np.inf, "neither").all()
    assert forecast["TARGET"][2] == pytest.approx(later[1]["TARGET"][2], rel=0.7)
    assert forecast["TARGET"][4] == pytest.approx(later[1]["TARGET"][4])


def test_rows_that_are_all_empty_get_the_fallback(trained, later):
    forecast = foldcast.predict(trained[0], later[0][:2].assign(**dict.fromkeys(SLOT_NAMES, np.nan)))
    assert forecast["status"].tolist() == ["fallback_sparse"] * 2
