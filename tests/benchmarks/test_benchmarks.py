import json
import os
import subprocess
import sys

import click
import numpy as np
import pandas as pd
import pytest

from benchmarks.measure import ROOT, measure
from benchmarks.peers import table
from benchmarks.plain import residual_target
from benchmarks.scoring import score
from foldcast.job import Job
from foldcast.recipes.crypto.simulate import write_market


def job(recipe, **settings):
    return Job(name="case", recipe=recipe, data=["train.csv"], **settings)


def benchmark(*arguments):
    words = [sys.executable, "-m", "benchmarks", *map(str, arguments)]
    # OpenMP's threads crawl when other tests share the cores.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    run = subprocess.run(words, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.parametrize(
    ("case", "truth", "predictions", "expected"),
    [
        (
            job("crypto"),
            {"Target": [1, 2, 3, np.nan], "weight": [2, 1, 1, 1]},
            {"Target": [1, 3, 2, 9]},
            ("correlation", np.corrcoef([1, 1, 2, 3], [1, 1, 3, 2])[0, 1]),
        ),
        (job("volume"), {"TARGET": [100, 200, 0]}, {"TARGET": [110, 140, 5]}, ("MAPE %", 20)),
        (
            job("orderbook"),
            {"label_5": [0, 1, 2, np.nan], "label_10": [0, 1, 2, 2]},
            {"label_5": [0, 1, 2, 0], "label_10": [0, 1, 2, 1]},
            ("mean macro-F1", (1 + 7 / 9) / 2),
        ),
        (job("tabular", target="y"), {"y": ["no", "yes"]}, {"y": [0.2, 0.8]}, ("log loss", -np.log(0.8))),
        (
            job("tabular", target="y"),
            {"y": ["b", "a"]},
            {"y": ["b", "b"], "y_prob_c": [0.25, 0], "y_prob_a": [0.25, 0.5], "y_prob_b": [0.5, 0.5]},
            ("log loss", np.log(2)),
        ),
        (job("tabular", target="y"), {"y": [1, 2, 3]}, {"y": [3, 4, 1]}, ("RMSE", 2)),
    ],
)
def test_each_recipe_is_scored_in_its_own_metric(case, truth, predictions, expected):
    metric, value = score(case, pd.DataFrame(truth), pd.DataFrame(predictions))

    assert (metric, value) == (expected[0], pytest.approx(expected[1]))


def test_the_plain_target_equals_foldcasts(tmp_path):
    write_market(tmp_path, 24_000, assets=3)
    train, test, truth = (
        pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("train", "test", "truth")
    )
    weights = pd.read_csv(tmp_path / "assets.csv").set_index("Asset_ID")["Weight"]

    target = residual_target(pd.concat([train, test], ignore_index=True), weights)

    np.testing.assert_allclose(target[len(train) :], truth["Target"], atol=1e-9)


def test_the_table_gives_medians_as_multiples_of_foldcasts_time():
    runs = [("foldcast", 9), ("foldcast", 10), ("foldcast", 50), ("notebook", 35)]
    same = {"case": "spot", "metric": "correlation", "score": 0.05, "peak_gb": 1}

    lines = table([same | {"contestant": name, "seconds": seconds} for name, seconds in runs]).splitlines()

    assert lines[2:] == [
        "| spot | foldcast | 3 | 10.0 | 1.0 | 1.00 | correlation 0.0500 |",
        "| spot | notebook | 1 | 35.0 | 3.5 | 1.00 | correlation 0.0500 |",
    ]


def test_peak_memory_includes_a_child_process():
    child = "import time; held = b'x' * 150_000_000; time.sleep(1.5)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"

    assert 0.15 < measure([sys.executable, "-c", parent]).peak_gb < 0.25


def test_a_contestant_that_fails_is_not_timed():
    with pytest.raises(click.ClickException, match="status 1:\nout of luck"):
        measure([sys.executable, "-c", "raise SystemExit('out of luck')"])


@pytest.mark.slow
def test_contestants_append_to_a_results_file(tmp_path):
    results = tmp_path / "results.jsonl"

    printed = benchmark("peers", "volume", "--rows", 2_000, "--folder", tmp_path, "--results", results)

    records = [json.loads(line) for line in results.read_text().splitlines()]
    assert [record["contestant"] for record in records][:2] == ["foldcast", "notebook"]
    assert all(0 < record["score"] < 100 for record in records)
    assert benchmark("ratios", results) == printed


@pytest.mark.slow
def test_a_replay_loses_no_row_and_scores_itself_truly(tmp_path):
    printed = benchmark("replay", "--rows", 100_000, "--days", 2, "--folder", tmp_path)

    assert "2 days: no ledger row is missing or doubled" in printed
