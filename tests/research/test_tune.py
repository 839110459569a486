import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from foldcast import api
from foldcast.jobfile import load_job, override
from foldcast.store import Store

QUICK = {"folds": {"k": 2}, "models": "lightgbm"}


@pytest.fixture
def table_job(tmp_path, write_job, server):
    """y follows x. With `flip`, the last quarter of the days follows -x."""

    def write(flip=False, **settings):
        random = np.random.default_rng(3)
        table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=800), "x": random.normal(size=800)})
        table["y"] = table["x"] * np.where(flip & (table.index >= 600), -1, 1) + random.normal(0, 0.3, 800)
        table.to_csv(tmp_path / "train.csv", index=False)
        own = {"recipe": "tabular", "data": "train.csv", "target": "y", "options": {"time": "day"}}
        return write_job(tmp_path, **own | QUICK | settings)

    return write


def test_a_real_gain_is_confirmed_and_written_as_settings_that_the_job_can_use(table_job):
    job = table_job(
        params={"rounds": 10, "learning_rate": 0.01}, tune={"grid": {"learning_rate": [0.02, 0.3]}}
    )
    tuned = api.tune(job)
    assert (tuned.winner.settings, tuned.held_out.finding) == ({"learning_rate": 0.3}, "better")
    assert (tuned.held_out.rows, tuned.held_out.since) == (200, "2021-08-23T00:00:00Z")
    params = override(load_job(job), YAML(typ="safe").load(tuned.file)).params
    assert (params.rounds, params.learning_rate) == (10, 0.3)
    store = Store(load_job(job).name)
    assert [(e["kind"], e["report"]) for e in store.history()] == [("tune", tuned.report.name)]
    assert not store.version_names()
    assert store.recall("accepted") is None


def test_the_held_out_rows_never_reach_the_search(table_job):
    settings = {"params": {"rounds": 10, "learning_rate": 0.01}, "tune": {"grid": {"learning_rate": [0.3]}}}
    plain, flipped = (api.tune(table_job(flip, **settings)) for flip in (False, True))
    assert flipped.winner.scores == plain.winner.scores
    assert flipped.held_out.finding == "worse"
    assert flipped.verdict[-1].endswith("Keep the job's settings.")


def test_a_gain_within_chance_is_called_noise(cli, table_job):
    job = table_job(params={"rounds": 30, "learning_rate": 0.3}, tune={"grid": {"learning_rate": [0.301]}})
    printed = cli("tune", job).stdout
    assert "The difference is noise" in printed
    assert "params:\n  learning_rate: 0.301\n  rounds: 30\n" in printed


@pytest.mark.slow
def test_a_search_resumes_and_stops_when_its_time_is_up(table_job):
    job = table_job(params={"rounds": 10})
    first = api.tune(job, minutes=1e-6)
    assert (len(first.trials), first.resumed) == (1, 0)
    second = api.tune(job, trials=3)
    assert (len(second.trials), second.resumed, second.trials[0]) == (3, 1, first.trials[0])


def test_a_grid_of_boosting_types_has_a_score_for_each_asset(cli, simulated_job):
    grid = {"lightgbm.boosting": ["gbdt", "dart", "goss", "rf"], "row_share": [0.8, 1]}
    params = {"rounds": 15, "learning_rate": 0.2, "column_share": 1}
    job = simulated_job("crypto", 6000, tune={"grid": grid}, params=params, **QUICK)
    tuned = json.loads(cli("tune", job, "--json").stdout)
    assert len({trial["scores"][0] for trial in tuned["trials"][::2]}) == 4
    assert tuned["winner"]["scores"] == max(trial["scores"] for trial in tuned["trials"])
    assert tuned["parameters"]["native"]["lightgbm"]["boosting"] in grid["lightgbm.boosting"]
    assets = list(tuned["defaults"]["by_series"])
    assert len(assets) > 1
    assert all(list(trial["by_series"]) == assets for trial in tuned["trials"])
    assert assets[0] in Path(tuned["report"]).read_text(encoding="utf-8")
