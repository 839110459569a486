import json

import numpy as np
import pandas as pd
import pytest

import foldcast
from foldcast import retention
from foldcast.flows.promote import promote
from foldcast.flows.rollback import rollback
from foldcast.recipes.crypto.simulate import simulate_bars
from foldcast.store import Store

BARS = simulate_bars(4 * 1440, 4, signal=1.0, flaws=False)
DAY = 4 * 1440


@pytest.fixture
def retrain(server, tmp_path, write_job):
    """Retrains one job, whose first version has three days of bars."""

    def run(bars=BARS, **settings):
        bars.to_parquet(tmp_path / "bars.parquet")
        quick = {"recipe": "crypto", "data": "bars.parquet", "folds": {"k": 3}, "models": ["lightgbm"]}
        run.job = write_job(tmp_path, name=tmp_path.name, **quick | settings)
        return foldcast.retrain(run.job)

    assert run(BARS[:-DAY]).interval[0] > 0
    run.store = Store(tmp_path.name)
    return run


def test_one_more_day_is_promoted(retrain):
    outcome = retrain()
    assert outcome.promoted
    assert "shared rows" in outcome.decision


def test_a_challenger_that_learned_nothing_is_held_back(retrain):
    noise = np.random.default_rng(0).normal(0, 0.003, len(BARS))
    for outcome in (retrain(BARS.assign(Target=noise)), retrain(features={"include": ["upper_shadow"]})):
        assert not outcome.promoted
        assert "significantly worse" in outcome.decision
    assert foldcast.status(retrain.job).champion == "v1"


def test_corrupt_labels_that_are_as_easy_to_predict_do_not_win(retrain):
    labels = pd.read_parquet(retrain.store.champion().file("oof.parquet"))
    bars = BARS.copy()
    bars.loc[: len(labels) - 1, "Target"] = -labels["Target"].to_numpy()
    outcome = retrain(bars)
    assert not outcome.promoted
    assert "100% of the labels have changed" in outcome.decision


def test_a_version_keeps_the_feature_code_that_it_was_trained_with(retrain, tmp_path):
    module = tmp_path / "own.py"
    module.write_text("def width(bars):\n    return bars.High / bars.Low\n")
    retrain(features={"custom": [{"function": "own:width", "lookback": 0}]})
    promote(str(retrain.job))
    before = foldcast.predict(retrain.job, BARS[-400:])

    module.write_text("def width(bars):\n    return bars.Low\n")
    pd.testing.assert_frame_equal(foldcast.predict(retrain.job, BARS[-400:]), before)
    module.unlink()
    assert "shared rows" in retrain().decision
    pd.testing.assert_frame_equal(foldcast.predict(retrain.job, BARS[-400:], version=2), before)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"train_until": "2024-01-02"}, "before the champion's"),
        ({"folds": {"kind": "shuffled"}}, "leaky"),
        ({"options": {"horizon": 5}}, "something else"),
    ],
)
def test_an_older_leaky_or_different_challenger_needs_a_person(retrain, settings, reason):
    outcome = retrain(**settings)
    assert not outcome.promoted
    assert reason in outcome.decision
    promote(str(retrain.job))
    assert foldcast.status(retrain.job).champion == "v2"


def test_a_rollback_holds_until_it_is_lifted(retrain):
    with pytest.raises(foldcast.StoreError, match="no earlier champion"):
        foldcast.rollback(retrain.job)
    retrain()
    rollback(str(retrain.job))
    assert "rollback to v1 holds" in retrain().decision
    foldcast.rollback(retrain.job, lift=True)
    assert foldcast.status(retrain.job).champion == "v1"
    assert retrain().promoted


def test_retention_keeps_the_champion_and_its_predecessor(retrain):
    retrain()
    foldcast.publish(retrain.job)
    for _ in range(3):
        retrain(train_until="2024-01-02", keep_versions=1)
    assert retrain.store.version_names() == ["v1", "v2", "v5"]
    assert list(retrain.store.folder.glob("ledger/*/*.parquet"))


def test_a_damaged_version_is_never_promoted_and_a_damaged_champion_is_replaced(retrain):
    next(retrain.store.champion().folder.glob("models/*")).write_text("")
    leaky = retrain(folds={"kind": "shuffled"})
    assert (leaky.promoted, "cannot serve" in leaky.decision) == (False, True)
    assert "cannot serve" in retrain().decision
    with pytest.raises(foldcast.StoreError, match="damaged"):
        foldcast.rollback(retrain.job)
    assert foldcast.status(retrain.job).champion == "v3"


def test_a_store_in_a_newer_format_is_refused(retrain):
    (retrain.store.folder / "format.json").write_text(json.dumps({"format": 99}))
    for call in (foldcast.status, foldcast.retrain, foldcast.publish):
        with pytest.raises(foldcast.StoreError, match=r"format 99.*Upgrade foldcast"):
            call(retrain.job)


def test_old_reports_go_but_not_those_of_a_kept_version(retrain, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_REPORTS", 1)
    monkeypatch.setattr(retention, "KEPT_HISTORY", 1)
    first, last = (foldcast.validate(retrain.job).report for _ in range(2))
    kept = retrain.store.history()[-1]
    assert (first.exists(), last.exists(), kept["version"]) == (False, True, "v1")
    assert (retrain.store.reports / kept["validation"]).exists()
