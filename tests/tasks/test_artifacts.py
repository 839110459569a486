import json
import re
from pathlib import Path

import pandas as pd
import pytest
from prefect import flow
from prefect.artifacts import Artifact

from foldcast.job import Job
from foldcast.server.links import report_url
from foldcast.tasks.artifacts import artifact_key, show_predictions


def job_named(name):
    return Job(name=name, recipe="crypto", data=["bars.csv"])


def test_keys_are_valid_and_differ_for_names_that_differ():
    keys = [artifact_key(job_named(name), "metrics") for name in ("my-job", "my_job", "My.Job", "币", "_")]
    assert keys[0] == "my-job-metrics"
    assert len(set(keys)) == 5
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9-]*", key) for key in keys)


def test_a_retrain_and_a_monitor_run_show_verdicts_tables_plots_and_links(cli, simulated_job):
    job = simulated_job(rows=6000, name="shown", simulated=True, models=["lightgbm", "xgboost"])
    result = json.loads(cli("retrain", job, "--json").stdout)
    assert cli("monitor", job).exit_code == 0
    kinds = ("validation", "metrics", "blend-weights", "promotion", "predictions", "monitor")
    shown = {kind: Artifact.get(f"shown-{kind}").data for kind in kinds}

    assert all(text.startswith("**Simulated data") for text in shown.values())
    assert "## The data passed" in shown["validation"]
    assert all("](data:image/svg+xml;base64," in shown[kind] for kind in ("validation", "metrics"))
    assert f"]({report_url(Path(result['report']))})" in shown["metrics"]
    blend = re.search(r"^\| blend \| (\S+) \|", shown["metrics"], re.MULTILINE)
    assert float(blend[1]) == pytest.approx(result["score"], abs=1e-4)
    assert "| Fold | lightgbm | xgboost | blend |" in shown["metrics"] and "### By asset" in shown["metrics"]
    assert "| Target | lightgbm | xgboost | Method |" in shown["blend-weights"]
    assert "## v1 was promoted" in shown["promotion"]
    assert "forecasts by v1" in shown["predictions"]
    assert "| promised |" in shown["monitor"] and "-monitor.html)" in shown["monitor"]


def test_predictions_keep_their_keys_whole_and_their_markup_as_text(server):
    frame = pd.DataFrame({"id": [20240630123.0], "<b>": ["![x](y)|"], "y": [0.123456], "when": [pd.NaT]})
    flow(lambda: show_predictions(job_named("marked"), "v1", frame), name="show")()
    header, _, row = Artifact.get("marked-predictions").data.splitlines()[-3:]
    assert header == "| id | &#60;b&#62; | y | when |"
    assert row == "| 20240630123 | !&#91;x&#93;(y)&#124; | 0.1235 | – |"
