"""The validation and training reports of real runs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldcast.store import Store

QUICK = {"models": ["lightgbm", "xgboost"], "folds": {"k": 2}, "params": {"rounds": 5}}
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def run(cli, page):
    """The report of a command, and its JSON."""

    def report(command, job):
        result = json.loads(cli(command, job, "--json").stdout)
        return page(result["report"]), result

    return report


@pytest.mark.parametrize(
    ("recipe", "rows", "expected"),
    [
        ("crypto", 8000, ["By asset", "MSE", "Simulated 1", "By day", "16-step labels"]),
        pytest.param(
            "orderbook",
            6000,
            ["Macro-F1 by target", "Confusion", "label_60", "By symbol"],
            marks=pytest.mark.slow,
        ),
        ("volume", 1500, ["MAPE % by model", "By product", "lower is better"]),
        ("tabular", 600, ["gathered here by fold"]),
    ],
)
def test_every_recipe_gets_both_reports(recipe, rows, expected, run, simulated_job, page):
    training, result = run("retrain", simulated_job(recipe, rows, simulated=True, **QUICK))
    assert "skill" in training.headings[0] or "suspiciously" in training.headings[0]
    assert training.headings[1] == "v1 was promoted to champion"
    _, score, interval = training.row("blend")
    shown = [float(part.replace(",", "")) for part in (score, *interval.split(" to "))]
    assert shown == pytest.approx([result["score"], *result["interval"]], rel=2e-3, abs=1e-4)
    for part in (*expected, "By fold", "Blend weights", "Agreement", "Time per model", "Feature importance"):
        assert part in training.text

    validation, index = (page(Path(result["report"]).with_name(link)) for link in training.links)
    assert validation.headings[0] == "The data passed"
    assert {"Expectations", "Columns", "Missing values", "Largest outliers"} <= set(validation.headings)
    assert ("Coverage and gaps" in validation.headings) == (recipe != "tabular")
    assert index.headings[0] == "v1 is the champion"
    assert all(report.inert and "Simulated data" in report.text for report in (training, validation, index))
    assert Path(result["report"]).stat().st_size < 300_000


def test_a_leaky_score_is_labelled_first(run, simulated_job):
    report, _ = run("retrain", simulated_job(rows=4000, **QUICK | {"folds": {"k": 2, "kind": "shuffled"}}))
    assert report.headings[0] == "This score is leaky"
    assert "by model (leaky)" in report.text


def test_a_refusal_shows_the_broken_rows_and_the_quarantine_file(run, write_job, tmp_path):
    times = pd.date_range("2024-01-01", periods=600, freq="min")
    frame = pd.DataFrame({"timestamp": times, "symbol": MARKUP, "Open": 2, "High": 3, "Low": 1, "Close": 2})
    frame.assign(Volume=np.where(frame.index < 50, -7, 5)).to_csv(tmp_path / "<b>.csv", index=False)
    report, _ = run("validate", write_job(tmp_path, name="negative", recipe="crypto", data="<b>.csv"))
    assert report.headings[0] == "The data was refused"
    assert "Volume is finite and not negative Broken by 50 rows. The first 5:" in report.text
    assert report.row("<b>.csv")[:5] == ["<b>.csv", "1", "2024-01-01 00:00:00", MARKUP, "-7"]
    assert str(next(Store("negative").validations.glob("*/quarantine.csv"))) in report.text
    assert report.row(MARKUP)[1] == "550"
    assert report.inert


@pytest.mark.parametrize(
    "content",
    [
        "",
        "a,b\n1,2\n",
        "time,open,high,low,close,volume\n",
        "time,open,high,low,close,volume\nx,1,1,1,1,-1\n",
    ],
    ids=["empty", "other columns", "no rows", "all bad"],
)
def test_useless_data_still_gets_a_report(content, run, write_job, tmp_path):
    (tmp_path / "bars.csv").write_text(content)
    report, _ = run("validate", write_job(tmp_path, recipe="crypto", data="bars.csv"))
    assert report.headings[:2] == ["The data was refused", "Expectations"]


def test_markup_in_names_and_classes_stays_text(run, write_job, tmp_path, page):
    x = np.random.default_rng(0).normal(size=(2, 300))
    label = np.array(["<b>low</b>", "{{ 7 * 7 }}", "</table>"])[np.digitize(x.sum(axis=0), [-0.5, 0.5])]
    pd.DataFrame({MARKUP: x[0], "<b>y</b>": label}).to_csv(tmp_path / "t.csv", index=False)
    job = write_job(tmp_path, recipe="tabular", data="t.csv", target="<b>y</b>", **QUICK)
    training, result = run("retrain", job)
    validation = page(Path(result["report"]).with_name(training.links[0]))
    assert sorted(training.row("True class")[1:]) == sorted(set(label))
    assert training.row(MARKUP) and validation.row(MARKUP)[1:3] == ["number", "300"]
    assert training.inert and validation.inert
