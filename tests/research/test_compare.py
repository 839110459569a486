import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldcast import api
from foldcast.jobfile import load_job
from foldcast.store import Store

ODD = "<script>[x](y)|$a_$"
QUICK = {"folds": {"k": 3}, "params": {"rounds": 20, "learning_rate": 0.15}}


def by_name(entries):
    return {entry.name: entry for entry in entries}


@pytest.fixture(scope="module")
def table_job(tmp_path_factory, write_job):
    """The target is a line in one feature and a U in another. The third is noise."""
    folder, random = tmp_path_factory.mktemp("table"), np.random.default_rng(5)
    table = pd.DataFrame(random.uniform(-1, 1, (1200, 3)), columns=["line", "curve", ODD])
    table["y"] = 2 * table["line"] + 2 * table["curve"] ** 2 + random.normal(0, 0.1, len(table))
    table.to_csv(folder / "train.csv", index=False)
    table[:800].to_csv(folder / "less.csv", index=False)
    variants = {
        ODD: {"features": {"exclude": ["line"]}},
        "longer": {"params": {"rounds": 80}},
        "nothing": {},
        "less data": {"data": "less.csv"},
    }
    settings = QUICK | {"models": ["lightgbm", "xgboost"], "compare": {"variants": variants}}
    return write_job(folder, recipe="tabular", data="train.csv", target="y", **settings)


@pytest.fixture(scope="module")
def retrained(server, table_job):
    return api.retrain(table_job)


@pytest.fixture(scope="module")
def compared(retrained, table_job):
    return api.compare(table_job)


def test_the_leaderboard_repeats_the_retrains_scores_from_its_cached_fits(compared, retrained):
    entries = by_name(compared.leaderboard)
    assert set(entries) == {*retrained.scores, "catboost", "ridge", "plain mean", "fitted weights"}
    for name, figures in retrained.scores.items():
        assert tuple(vars(entries[name].score).values()) == pytest.approx(figures)
    assert (
        compared.fits["reused"] == 2 * retrained.fits["run"]
    )  # the job, and the variant that changes nothing
    assert [entry.name for entry in compared.leaderboard][-1] == "naive"


def test_a_gain_is_paired_and_more_is_better_even_for_an_error(compared):
    entries = by_name(compared.leaderboard)
    ridge, blend = entries["ridge"], entries["blend"]
    assert ridge.gain.value == pytest.approx(blend.score.value - ridge.score.value)
    assert (ridge.finding, entries["naive"].finding, blend.finding) == ("worse", "worse", "same")
    assert set(by_name(compared.additions)) == {"blend + catboost", "blend + ridge"}
    assert blend.seconds == pytest.approx(entries["lightgbm"].seconds + entries["xgboost"].seconds)


def test_variants_are_paired_only_where_they_score_the_same_rows(compared):
    findings = {entry.name: entry.finding for entry in compared.variants}
    assert findings == {ODD: "worse", "longer": "better", "nothing": "same", "less data": None}
    assert by_name(compared.variants)["less data"].gain is None
    assert any(sentence.startswith("longer beats it") for sentence in compared.verdict)


def test_explain_tells_a_line_from_a_curve_from_noise(compared):
    [explanation] = compared.explanations
    line, curve, noise = explanation.features
    assert (line.name, curve.name, noise.name) == ("line", "curve", ODD)
    assert curve.importance.low > 0.1
    assert abs(noise.importance.value) < 0.01
    for model in ("lightgbm", "xgboost"):
        assert line.shap[model] > curve.shap[model] > 10 * noise.shap[model]
    assert line.dependence.pearson > 0.8 > 0.1 > abs(curve.dependence.pearson)
    assert curve.dependence.information > 3 * explanation.chance.information
    assert compared.pays is None


def test_a_comparison_is_recorded_and_leaves_the_champion_alone(compared, retrained, table_job):
    store = Store(load_job(table_job).name)
    assert store.version_names() == [store.reign().champion] == [retrained.version]
    assert store.recall("accepted")["rows"] == 1200
    assert [e["report"] for e in store.history() if e["kind"] == "compare"] == [compared.report.name]
    assert {path.stat().st_size for path in store.fit_cache.glob("*/*.unsaved")} == {0}
    page = compared.report.read_text(encoding="utf-8")
    assert ODD not in page
    assert "&lt;script&gt;[x](y)|$a_$" in page


def test_bars_get_a_backtest_and_shuffled_folds_are_shown_to_flatter(cli, simulated_job):
    job = simulated_job("crypto", 8000, compare={"fee": 0.5}, folds={"k": 2})
    result = cli("compare", job, "--shuffled", "--variant", "half neutralised", "--no-explain", "--json")
    found = json.loads(result.stdout)
    assert [entry["name"] for entry in found["variants"]] == ["half neutralised"]
    assert found["shuffled"]["gain"]["low"] > 0
    assert found["shuffled"]["finding"] is None
    assert "leakage" in found["verdict"][-1]
    book = found["pays"]["portfolio"]
    assert book["net"] == pytest.approx(book["gross"] - 0.5 * book["turnover"] * book["days"])
    assert found["pays"]["verdict"][0].startswith("It does not pay at a fee of 5000 bp")
    assert len(found["pays"]["deciles"]) == 10
    assert "Does it pay?" in Path(found["report"]).read_text(encoding="utf-8")
    assert not Store(load_job(job).name).version_names()


@pytest.mark.slow
def test_a_compared_model_whose_forecast_was_lost_is_trained_again(cli, simulated_job):
    job = simulated_job("orderbook", 6000, models="lightgbm", folds={"k": 2}, params={"rounds": 3})
    assert "blend + logistic" in cli("compare", job).stdout
    ridges = list(Store(load_job(job).name).fit_cache.glob("*/*.unsaved"))
    next(ridges[0].parent.glob("forecast-*")).unlink()
    assert api.compare(job, explain=False).fits["run"] == 1


@pytest.mark.neural
@pytest.mark.parametrize(("recipe", "rows"), [("crypto", 6000), ("volume", 2000)])
def test_networks_join_the_leaderboard_and_the_blend(server, simulated_job, recipe, rows):
    pytest.importorskip("torch")
    job = simulated_job(recipe, rows, folds={"k": 2}, per_series=True)
    compared = api.compare(job, models=["lstm", "cnn"], explain=False)
    entries = by_name([*compared.leaderboard, *compared.additions])
    for name in ("lstm", "cnn", "blend + lstm", "blend + cnn"):
        assert entries[name].score.low < entries[name].score.value != entries["naive"].score.value


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"compare": {"models": ["svm"]}}, [], "no model 'svm'. Choose from random_forest"),
        ({}, ["--model", "lstm"], "pip install 'foldcast[neural]'"),
        ({}, ["--variant", "best"], "there is no variant 'best'"),
        ({"compare": {"variants": {"a": {"parms": {}}}}}, [], "variant 'a': unknown key 'parms'"),
        (
            {"compare": {"variants": {"a": {"name": "other"}}}},
            [],
            "variant 'a': a variant cannot change 'name'",
        ),
    ],
)
def test_a_wrong_request_is_explained(cli, simulated_job, monkeypatch, settings, options, message):
    monkeypatch.setitem(sys.modules, "torch", None)  # as in the default install
    result = cli("compare", simulated_job("tabular", 1000, **settings), *options, "--json")
    assert result.exit_code == 2
    assert message in json.loads(result.stdout)["error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"folds": {"k": 2, "kind": "walk_forward"}, "neutralise": 0.5},
        {"folds": {"k": 2, "kind": "shuffled"}, "per_series": True},
    ],
)
def test_other_kinds_of_job_are_compared_and_tuned(server, simulated_job, settings):
    job = simulated_job("crypto", 8000, models="lightgbm", **settings)
    compared, leaky = api.compare(job), settings["folds"]["kind"] == "shuffled"
    assert by_name(compared.leaderboard)["blend"].score.value == pytest.approx(api.retrain(job).score)
    assert ("leaky" in compared.verdict[0]) == ("leaky" in compared.pays.verdict[-1]) == leaky
    assert "series_code" not in [facts.name for facts in compared.explanations[0].features]
    held_out = api.tune(job, trials=2).held_out
    assert held_out.gain.value == pytest.approx(held_out.winner.value - held_out.defaults.value)


@pytest.mark.slow
def test_a_single_asset_gets_deciles_but_no_portfolio(server, tmp_path, write_job):
    close = 100 * np.exp(np.random.default_rng(1).normal(0, 0.01, 1500).cumsum())
    bars = pd.DataFrame(
        {"timestamp": pd.date_range("2020-01-01", periods=1500), "Asset_ID": "A", "Volume": 1.0}
    )
    bars.assign(Open=close, High=close, Low=close, Close=close).to_csv(tmp_path / "bars.csv", index=False)
    pays = api.compare(write_job(tmp_path, recipe="crypto", data="bars.csv", **QUICK)).pays
    assert (pays.portfolio, len(pays.deciles)) == (None, 10)
    assert "two or more assets" in pays.verdict[0]
