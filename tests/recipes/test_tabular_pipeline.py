"""Tables through the real commands."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import foldcast
from foldcast.errors import DataError
from foldcast.jobfile import load_job
from foldcast.recipes.tabular.simulate import quotes
from foldcast.store import Store

QUICK = {"recipe": "tabular", "data": "train.csv", "target": "traded", "folds": {"k": 2}}
QUICK |= {"models": ["lightgbm"], "params": {"rounds": 20, "learning_rate": 0.15}}
ALL = ["lightgbm", "xgboost", "catboost"]
ODD = {"id": "_id", "spread": "09:30:00", "size": 'size [m] {"€"}, <b>', "venue": "status", "side": "_weight"}
ODD |= {"sector": "traded_class"}


@pytest.fixture(scope="module")
def train(tmp_path_factory, write_job, server):
    """train(frame, **settings) returns the job's file and its new version."""

    def run(frame, **settings):
        folder = tmp_path_factory.mktemp("table")
        frame.to_csv(folder / "train.csv", index=False)
        job = write_job(folder, **QUICK | settings)
        foldcast.retrain(job)
        return job, Store(load_job(job).name).champion()

    return run


@pytest.fixture(scope="module")
def odd(train):
    """A job with odd column names and all three boosters, rows that it has not seen, and their forecasts."""
    frame = quotes(900).rename(columns=ODD).sample(frac=1, random_state=0)
    job, _ = train(frame[:800], categorical=["client"], models=ALL)
    new = frame[800:].drop(columns="traded").reset_index(drop=True)
    return job, new, foldcast.predict(job, new)


def test_predictions_echo_the_id_whatever_the_columns_are_called(odd):
    _, new, forecast = odd
    assert list(forecast) == ["_id", "traded", "traded_class", "status"]
    assert forecast["_id"].tolist() == new["_id"].tolist()
    assert forecast["traded_class"].tolist() == np.where(forecast["traded"] > 0.5, "yes", "no").tolist()
    assert set(forecast["status"]) == {"ok"}


def test_reordered_extra_and_idle_columns_change_nothing(odd):
    job, new, forecast = odd
    changed = new.iloc[:, ::-1].drop(columns="_id").assign(extra="x", traded="?")
    assert foldcast.predict(job, changed)["traded"].tolist() == forecast["traded"].tolist()


def test_a_missing_column_is_named(odd):
    job, new, _ = odd
    with pytest.raises(DataError, match="missing column '09:30:00'"):
        foldcast.predict(job, new.drop(columns="09:30:00"))


def test_a_single_row_from_a_file_is_read_as_in_training(odd, tmp_path):
    job, new, forecast = odd
    new[:1].to_csv(tmp_path / "one.csv", index=False)
    assert foldcast.predict(job, tmp_path / "one.csv")["traded"][0] == pytest.approx(forecast["traded"][0])


def test_unseen_and_missing_values_are_scored(odd):
    job, new, _ = odd
    forecast = foldcast.predict(job, new.assign(client="new", traded_class=None, status=7, asked=None))
    assert set(forecast["status"]) == {"ok"}
    assert forecast["traded"].between(0, 1).all()
    assert forecast["traded"].nunique() > 1


def test_an_infinite_or_unreadable_number_gets_the_fallback(odd):
    job, new, forecast = odd
    spoiled = foldcast.predict(job, new[:3].assign(**{"09:30:00": ["inf", "wide", str(new["09:30:00"][2])]}))
    assert spoiled["status"].tolist() == ["fallback_bad", "fallback_bad", "ok"]
    assert 0.3 < spoiled["traded"][0] == spoiled["traded"][1] < 0.7
    assert spoiled["traded"][2] == pytest.approx(forecast["traded"][2])


def test_a_tiny_table_with_a_class_that_one_fold_lacks(train):
    frame = quotes(24).assign(traded=["high", "low"] * 11 + ["low", "one, off"])
    job, version = train(frame, models=ALL, params={})
    forecast = foldcast.predict(job, frame)
    assert set(forecast["traded"]) <= {"high", "low"}
    shares = forecast[["traded_prob_high", "traded_prob_low", "traded_prob_one, off"]]
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-6)
    assert set(forecast["status"]) == {"seen"}
    assert version.manifest["score"]["value"] < 2


def test_a_target_named_as_an_output_column_keeps_its_labels(train):
    frame = quotes(200)
    frame["status"] = frame.pop("traded") == "yes"
    job, _ = train(frame, target="status")
    forecast = foldcast.predict(job, frame)
    assert list(forecast) == ["id", "status_", "status__class", "status"]
    assert forecast["status__class"].dtype == bool


def test_shuffled_labels_show_no_skill(train):
    frame = quotes(3000)
    frame["traded"] = frame["traded"].sample(frac=1, random_state=0).to_numpy()
    frame["account"] = np.random.default_rng(0).integers(1000, size=3000)
    settings = {"categorical": ["client", "account"], "options": {"encoding": "target"}}
    _, version = train(frame, params=QUICK["params"] | {"patience": 0}, **settings)
    assert "account (mean)" in version.manifest["targets"][0]["folds"][0]["features"]
    assert version.manifest["skill"]["low"] < 0


def test_a_disguised_target_stops_the_run_until_it_is_excluded(train):
    frame = quotes(400)
    frame["outcome"] = frame["traded"].map({"yes": "filled", "no": "passed"})
    with pytest.raises(DataError, match="outcome gives away traded"):
        train(frame)
    job, version = train(frame, features={"exclude": ["outcome", "sector"]}, options={"encoding": "target"})
    encoded = version.manifest["targets"][0]["folds"][0]["features"]
    assert encoded == ["venue (mean)", "side (mean)"]
    assert len(foldcast.predict(job, frame.drop(columns=["outcome", "sector"]))) == 400


def test_groups_stay_in_one_fold_and_catboost_takes_categories_natively(train):
    frame = quotes(400).drop(columns="traded")
    options = {"group": "client", "encoding": "native"}
    job, version = train(frame, target="spread", options=options, models=["catboost"])
    assert pd.read_parquet(version.file("oof.parquet")).groupby("client")["_fold"].nunique().max() == 1
    [model] = version.manifest["targets"][0]["folds"][0]["models"]
    native = [version.manifest["features"][at] for at in model["setup"]["categories"]]
    assert native == ["sector", "venue", "side"]
    assert (
        foldcast.predict(job, frame.drop(columns="client").assign(sector="new"))["spread"]
        .between(4, 12)
        .all()
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        *(
            pytest.param(own, marks=pytest.mark.slow)
            for own in ({"id": False}, {"time": "asked"}, {"id": "id", "order": "week"})
        ),
    ],
    ids=str,
)
def test_unlabelled_rows_are_published_once_and_scored_when_labels_arrive(train, cli, options):
    frame = quotes(700).assign(week=np.arange(700) // 10)
    frame["asked"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["week"], "W")
    job, version = train(frame.assign(traded=frame["traded"][:450]), options=options)
    assert not version.manifest["leaky"]
    assert [json.loads(cli("predict", job, "--json").stdout)["rows"] for _ in range(2)] == [250, 0]
    published = pd.read_parquet(Store(load_job(job).name).folder / "predictions" / "latest.parquet")
    named = published["at_row" if options.get("id") is False else "id"].astype(int)
    assert sorted(named) == list(range(451, 701))

    frame.to_csv(job.parent / "train.csv", index=False)
    health = foldcast.monitor(job).health
    assert health.scored == 250
    assert health.live.value == pytest.approx(log_loss(frame["traded"][named - 1], published["traded"]))


def test_the_gate_quarantines_bad_rows_but_not_unlabelled_or_incomplete_ones(cli, write_job, tmp_path):
    frame = quotes(600).astype({"spread": object}).assign(same=1)
    frame.loc[[0, 1], "spread"] = np.inf, "wide"
    frame.loc[3, "id"] = frame["id"][2]
    frame.loc[100:300, "traded"] = None
    frame.to_csv(tmp_path / "train.csv", index=False)
    verdict = foldcast.validate(write_job(tmp_path, **QUICK, options={"id": "id"}))
    assert (verdict.passed, verdict.quarantined) == (True, 4)
    assert {f.name for f in verdict.findings if f.name and not f.passed} == {"constant_column", "unlabelled"}

    frame.assign(traded="yes").to_csv(tmp_path / "train.csv", index=False)
    refused = cli("validate", write_job(tmp_path, **QUICK))
    assert refused.exit_code == 1
    assert "The target has different values" in refused.output


def test_the_gate_names_text_among_amounts_and_a_stray_label(cli, write_job, tmp_path):
    frame = quotes(600).astype({"spread": object})
    frame.loc[0, "traded"] = "yse"
    frame.loc[1:20, "spread"] = "n.a."
    frame.to_csv(tmp_path / "train.csv", index=False)
    refused = cli("validate", write_job(tmp_path, **QUICK))
    assert refused.exit_code == 1
    assert "21 of 600 rows are bad" in refused.output
    reasons = pd.read_csv(re.search(r"\S+quarantine\.csv", refused.output)[0])["reasons"]
    assert reasons[0].startswith("traded is not a class (no or yes): 'yse'")
    assert set(reasons[1:]) == {"spread is not a number: 'n.a.'"}
    verdict = foldcast.validate(write_job(tmp_path, **QUICK, categorical=["spread"]))
    assert (verdict.passed, verdict.quarantined) == (True, 1)


@pytest.mark.slow
def test_defaults_beat_autogluon_on_real_access_requests(real_data, server):
    case = real_data / "tabular-access"
    foldcast.retrain(case / "job.yaml")
    forecast = foldcast.predict(case / "job.yaml", case / "test.csv")
    loss = log_loss(pd.read_parquet(case / "truth.parquet")["ACTION"], forecast["ACTION"])
    assert loss <= 0.134  # AutoGluon scores 0.140 with the same three libraries
