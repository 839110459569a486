import shutil

import numpy as np
import pandas as pd
import pytest

import foldcast
from foldcast.recipes import recipe_for
from foldcast.rows import read_job_rows
from foldcast.store import Store


@pytest.fixture(scope="module")
def job(server, simulated_job):
    job = simulated_job()
    foldcast.retrain(job)
    return job


@pytest.fixture(scope="module")
def later(job):
    return pd.read_parquet(job.parent / "test.parquet")


def test_each_input_row_gets_a_forecast_in_the_inputs_order(job, later):
    ordered, shuffled = foldcast.predict(job, later), later.sample(frac=1, random_state=0)
    result = foldcast.predict(job, shuffled[shuffled.columns[::-1]].assign(extra="x", Target="pending"))
    assert list(ordered) == ["timestamp", "Asset_ID", "Target", "status"]
    assert set(ordered["status"]) == {"ok"}
    pd.testing.assert_frame_equal(result, ordered.loc[shuffled.index].reset_index(drop=True))


def test_predict_reuses_the_parse_of_training_and_ignores_unreadable_labels(job, later, tmp_path, write_job):
    bars = pd.read_parquet(job.parent / "train.parquet").assign(Target="pending")
    bars.to_csv(tmp_path / "bars.csv", index=False)
    copy = write_job(tmp_path, recipe="crypto", data="bars.csv")
    store = Store(foldcast.load_job(copy).name)
    shutil.copytree(Store(foldcast.load_job(job).name).folder, store.folder)
    read_job_rows(recipe_for(foldcast.load_job(copy)))
    parsed = set(store.read_cache.glob("*/*.parquet"))

    pd.testing.assert_frame_equal(foldcast.predict(copy, later[:60]), foldcast.predict(job, later[:60]))
    assert len(parsed) == 1
    assert set(store.read_cache.glob("*/*.parquet")) == parsed


def test_deleting_later_times_never_changes_an_earlier_forecast(job, later):
    whole = foldcast.predict(job, later)["Target"]
    for rows in (6, 600, 1800):
        np.testing.assert_allclose(foldcast.predict(job, later[:rows])["Target"], whole[:rows], atol=1e-12)


def test_bad_and_doubled_rows_get_the_fallback_and_a_status(job, later):
    rows = pd.concat([later[:60], later[:1]], ignore_index=True).astype(
        {"Open": object, "timestamp": "Int64"}
    )
    rows.loc[7, "Close"], rows.loc[8, "Open"], rows.loc[9, "timestamp"] = np.inf, "n/a?", None
    result = foldcast.predict(job, rows)
    marked = result[result["status"] != "ok"]
    assert marked["status"].to_dict() == dict.fromkeys([7, 8, 9], "fallback_bad") | {60: "fallback_duplicate"}
    assert (marked["Target"] == 0).all()
    assert np.isfinite(result["Target"]).all()


def test_an_unseen_asset_is_scored_and_disturbs_no_other(job, later):
    newcomer = later[later["Asset_ID"] == 0].assign(Asset_ID=99)
    result = foldcast.predict(job, pd.concat([later, newcomer]))
    own = result[len(later) :]
    assert own["Target"].std() > 0
    assert (own["status"].iloc[0], own["status"].iloc[-1]) == ("cold", "ok")
    np.testing.assert_allclose(
        result["Target"][: len(later)], foldcast.predict(job, later)["Target"], atol=1e-9
    )


def test_context_never_crosses_a_long_gap(job, later):
    results = [
        foldcast.predict(job, later[:60].assign(timestamp=later["timestamp"][:60] + days * 86_400))
        for days in (2, 400)
    ]
    assert set(results[0]["status"]) == {"cold"}
    np.testing.assert_array_equal(results[0]["Target"], results[1]["Target"])


def test_rows_that_were_trained_on_are_marked(job):
    status = foldcast.predict(job, pd.read_parquet(job.parent / "train.parquet")[-600:])["status"]
    assert status.value_counts()[["seen", "ok"]].tolist() == [600 - 16 * 6, 16 * 6]


def test_a_period_that_training_lacked_is_not_marked_as_seen(server, job, tmp_path, write_job):
    bars = pd.read_parquet(job.parent / "train.parquet")
    pd.concat([bars[:4200], bars[6000:]]).to_parquet(tmp_path / "bars.parquet")
    holed = write_job(tmp_path, recipe="crypto", data="bars.parquet", models=["lightgbm"])
    foldcast.retrain(holed)
    seen = foldcast.predict(holed, bars[3600:6600])["status"] == "seen"
    assert (seen[:400].all(), seen[610:2390].any(), seen[2410:].all()) == (True, False, True)


def test_a_file_that_names_no_asset_continues_the_only_one(server, job, later, tmp_path, write_job):
    def write(bars, name):
        bars[bars["Asset_ID"] == 0].drop(columns="Asset_ID").to_csv(tmp_path / name, index=False)
        return tmp_path / name

    write(pd.read_parquet(job.parent / "train.parquet"), "BTCUSDT.csv")
    single = write_job(tmp_path, recipe="crypto", data="BTCUSDT.csv", models=["lightgbm"])
    foldcast.retrain(single)
    named, bare, other = (
        foldcast.predict(single, write(later, name)) for name in ("BTCUSDT-new.csv", "new.csv", "ETH.csv")
    )
    pd.testing.assert_frame_equal(bare, named, check_dtype=False, check_categorical=False)
    assert (other["Asset_ID"][0], other["status"][0]) == ("ETH", "cold")
    with pytest.raises(foldcast.DataError, match=r"new\.csv: neither a column nor the file's name"):
        foldcast.predict(job, tmp_path / "new.csv")


def test_longer_bars_are_refused_but_a_sample_of_known_ones_is_scored(job, later):
    with pytest.raises(foldcast.DataError, match="5 times as far apart"):
        foldcast.predict(job, later[later["timestamp"] % 300 == 0])
    known = pd.read_parquet(job.parent / "train.parquet")
    assert len(foldcast.predict(job, known[known["timestamp"] % 300 == 0])) > 1000


def test_wrong_arguments_are_errors_of_the_job(job):
    for arguments in ({"models": ["lgbm"]}, {"learning_rate": 3}):
        with pytest.raises(foldcast.JobError, match=next(iter(arguments))):
            foldcast.retrain(job, **arguments)


def test_a_missing_column_is_refused_by_name(job, later):
    with pytest.raises(foldcast.DataError, match="Close"):
        foldcast.predict(job, later.drop(columns="Close"))


def test_a_submission_has_exactly_the_competitions_columns(job, later):
    rows = later[:12].assign(group_num=np.arange(12) // 6, row_id=np.arange(12))
    assert list(foldcast.predict(job, rows, submission=True)) == ["group_num", "row_id", "Target"]
    with pytest.raises(foldcast.DataError, match="group_num, row_id"):
        foldcast.predict(job, later, submission=True)


def test_g_researchs_example_gives_the_shape_of_its_sample_submission(job, real_data):
    case = real_data / "crypto-spot-2021"
    sample = pd.read_csv(case / "example_sample_submission.csv")
    result = foldcast.predict(job, case / "example_test.csv", submission=True)
    pd.testing.assert_frame_equal(result.assign(Target=0), sample)
    assert np.isfinite(result["Target"]).all()


def test_a_damaged_model_file_is_named(job, later, tmp_path, write_job):
    copy = write_job(tmp_path, recipe="crypto", data=str(job.parent / "train.parquet"))
    store = Store(foldcast.load_job(copy).name)
    shutil.copytree(Store(foldcast.load_job(job).name).folder, store.folder)
    for path in store.champion().folder.glob("models/*fold2*"):
        path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(foldcast.StoreError, match=r"fold2-\w+\.\w+ is damaged"):
        foldcast.predict(copy, later)


def test_live_steps_match_batch_prediction_when_assets_are_missing(job, later):
    rows = later[:900].sample(frac=0.8, random_state=0).sort_index()
    live = foldcast.Live(job)
    steps = pd.concat([live.predict(step) for _, step in rows.groupby("timestamp")])
    batch = foldcast.predict(job, rows)
    assert steps.index.equals(rows.index)
    np.testing.assert_allclose(steps["Target"], batch["Target"], atol=1e-3 * batch["Target"].std())
    assert len(live._context) <= 6 * (live._recipe.lookback + 3)


def test_live_survives_a_stray_timestamp_and_a_repeated_step(job, later):
    live = foldcast.Live(job, history=pd.read_parquet(job.parent / "train.parquet"))
    first = live.predict(later[:6])
    for stray in (60, 9_999_999_960):
        assert set(live.predict(later[:6].assign(timestamp=stray))["status"]) == {"cold"}
        pd.testing.assert_frame_equal(live.predict(later[:6]), first)
    np.testing.assert_allclose(
        live.predict(later[6:12])["Target"], foldcast.predict(job, later[:12])["Target"][6:]
    )
