import json

import numpy as np
import pandas as pd
import pytest
from prefect.client.orchestration import get_client

import foldcast
from foldcast.metrics import METRICS
from foldcast.recipes.crypto.simulate import simulate_bars
from foldcast.store import Store

pytestmark = pytest.mark.usefixtures("server")


@pytest.fixture
def job_on(tmp_path_factory, write_job):
    def make(bars, **settings):
        folder = tmp_path_factory.mktemp("bars")
        bars.to_parquet(folder / "bars.parquet")
        quick = {"recipe": "crypto", "data": "bars.parquet", "folds": {"k": 3}, "params": {"rounds": 15}}
        return write_job(folder, **quick | settings)

    return make


def champion(job):
    return Store(foldcast.load_job(job).name).champion()


def out_of_fold(job):
    return pd.read_parquet(champion(job).file("oof.parquet"))


def test_a_retrain_finds_the_planted_signal_and_stores_a_whole_version(job_on):
    job = job_on(simulate_bars(8000, signal=0.8))
    outcome, version = foldcast.retrain(job), champion(job)
    assert (outcome.version, outcome.promoted, outcome.fits) == ("v1", True, {"run": 9, "reused": 0})
    assert 0 < outcome.interval[0] < outcome.score < outcome.interval[1]
    assert list(outcome.scores) == ["lightgbm", "xgboost", "catboost", "blend", "naive"]
    version.verify()
    assert {path.suffix for path in version.folder.glob("models/*")} == {".txt", ".ubj", ".cbm"}
    oof = out_of_fold(job)
    assert np.corrcoef(oof["Target"], oof["Target_blend"])[0, 1] == pytest.approx(outcome.score)
    metrics = json.loads(version.file("metrics.json").read_text())
    assert [own["name"] for own in metrics["targets"][0]["by_series"]] == list("012345")
    assert len(pd.read_parquet(version.file("forecast.parquet"))) == 16 * 6
    assert sorted(path.name for path in job.parent.iterdir()) == ["bars.parquet", "job.yaml"]
    assert not list(version.folder.parents[1].glob("work/*"))


def test_the_same_rows_in_any_order_give_the_same_forecasts(job_on):
    bars = simulate_bars(1500, 3)
    jobs = job_on(bars), job_on(bars.sample(frac=1, random_state=0), cores=1)
    for job in jobs:
        foldcast.retrain(job)
    pd.testing.assert_frame_equal(*map(out_of_fold, jobs), check_exact=True)


def test_finished_fits_are_reused_and_unchanged_data_trains_nothing(job_on):
    job = job_on(simulate_bars(1500, 3))
    first, again, idle = foldcast.retrain(job), foldcast.retrain(job), foldcast.retrain(job, force=False)
    assert (again.version, again.fits, again.score) == ("v2", {"run": 0, "reused": 9}, first.score)
    assert (idle.version, idle.unchanged, idle.promoted) == ("v2", True, False)
    with get_client(sync_client=True) as client:
        name = foldcast.load_job(job).name
        states = [run.state_name for run in client.read_flow_runs() if f" {name} " in run.name]
    assert sorted(states) == ["Completed", "Completed", "Unchanged"]
    assert foldcast.retrain(job, learning_rate=0.2, models=["xgboost"], force=False).fits == {
        "run": 3,
        "reused": 0,
    }


def test_walk_forward_refits_only_what_a_new_day_changed(job_on):
    bars = simulate_bars(24 * 43, 4, interval=3600, flaws=False)
    job = job_on(bars[: -24 * 4], folds={"kind": "walk_forward", "k": 3})
    assert foldcast.retrain(job).fits == {"run": 12, "reused": 0}
    bars.to_parquet(job.parent / "bars.parquet")
    outcome = foldcast.retrain(job)
    assert (outcome.fits, outcome.promoted) == ({"run": 3, "reused": 9}, True)
    assert len(list(champion(job).folder.glob("models/*"))) == 3


@pytest.mark.parametrize("given", [False, True], ids=["derived labels", "given labels"])
def test_nothing_after_the_cut_off_is_used_even_inside_a_label(job_on, given):
    bars = simulate_bars(2000, 3, flaws=False)
    if given:
        bars["Target"] = bars.groupby("Asset_ID")["Close"].pct_change(15).shift(-48)
    after = bars["timestamp"] >= pd.Timestamp("2024-01-02").timestamp()
    changed = bars.copy()
    changed.loc[after, ["Open", "High", "Low", "Close"]] *= 2
    if given:
        changed.loc[after.shift(-48, fill_value=True), "Target"] = 1.0
    jobs = [job_on(own, train_until="2024-01-01", models=["lightgbm"]) for own in (bars, changed)]
    for job in jobs:
        foldcast.retrain(job)
    pd.testing.assert_frame_equal(*map(out_of_fold, jobs), check_exact=True)
    assert champion(jobs[0]).manifest["data"]["last"] == "2024-01-01T23:43:00Z"


def test_random_walks_show_no_skill_unless_the_folds_are_shuffled(job_on):
    for seed, assets in enumerate([1, 4, 6]):
        bars = simulate_bars(5000, assets, seed, signal=0)
        outcome = foldcast.retrain(job_on(bars, folds={"k": 5}, models=["lightgbm"], params={}))
        assert outcome.interval[0] < 0 < outcome.interval[1]
        assert "no evidence of skill" in outcome.decision
    leaky = foldcast.retrain(job_on(bars, folds={"kind": "shuffled"}, models=["lightgbm"], params={}))
    assert leaky.leaky
    assert leaky.interval[0] > 0.1


def test_refused_data_trains_nothing_and_the_champion_stays(job_on):
    bars = simulate_bars(1500, 3)
    job = job_on(bars, models=["lightgbm"])
    foldcast.retrain(job)
    for broken in (bars.assign(Volume=-bars["Volume"]), bars.drop(columns="High")):
        broken.to_parquet(job.parent / "bars.parquet")
        with pytest.raises(foldcast.Refused, match=r"bars\.parquet") as refusal:
            foldcast.retrain(job)
        assert refusal.value.verdict.report.exists()
    assert [own.version for own in foldcast.status(job).versions] == ["v1"]


def test_one_model_for_each_asset_learns_opposite_signals_and_serves_new_assets(job_on):
    bars = simulate_bars(1500, 3, flaws=False)
    position = (2 * bars["Close"] - bars["High"] - bars["Low"]) / (bars["High"] - bars["Low"])
    noise = np.random.default_rng(0).standard_normal(len(bars))
    bars["Target"] = 1e-3 * (position * (bars["Asset_ID"] - 1) + noise / 2)
    # Stumps cannot combine what tells assets apart with the signal, so only separate models can learn it.
    stumps = {"params": {"rounds": 40, "depth": 1}}
    pooled, apart = job_on(bars[:3900], **stumps), job_on(bars[:3900], per_series=True, **stumps)
    assert foldcast.retrain(apart).score > foldcast.retrain(pooled).score + 0.3
    later = bars[3900:]
    result = foldcast.predict(apart, pd.concat([later, later[::3].assign(Asset_ID=9)]))
    assert METRICS["correlation"].score(later["Target"].to_numpy(), result["Target"][:600].to_numpy()) > 0.4
    assert np.isfinite(result["Target"]).all()


def test_neutralising_takes_a_linear_signal_out_of_scores_and_forecasts_alike(job_on):
    bars = simulate_bars(1500, 3, flaws=False)
    position = (2 * bars["Close"] - bars["High"] - bars["Low"]) / (bars["High"] - bars["Low"])
    bars["Target"] = 1e-3 * (position + np.random.default_rng(0).standard_normal(len(bars)))
    scores = []
    for proportion in (0, 1):
        job = job_on(bars[:3000], neutralise=proportion, models=["lightgbm"], features={"exclude": ["beta*"]})
        reported = foldcast.retrain(job).score
        scores.append(
            [
                reported,
                foldcast.predict(job, bars[3000:])["Target"].corr(
                    bars["Target"][3000:].reset_index(drop=True)
                ),
            ]
        )
    assert min(scores[0]) > 0.35
    assert max(scores[1]) < 0.2


def test_a_wrong_native_parameter_is_a_clear_error(job_on):
    job = job_on(simulate_bars(600, 3), native={"catboost": {"no_such": 1}})
    with pytest.raises(foldcast.FoldcastError, match=r"catboost · fold \d failed: .*native settings"):
        foldcast.retrain(job)
    assert foldcast.retrain(job, models=["lightgbm"]).promoted
