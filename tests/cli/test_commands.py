import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from foldcast.writing import csv_text


@pytest.fixture(scope="module")
def job(simulated_job):
    return simulated_job(models=["lightgbm"])


def run(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True, **options)


def test_from_validation_to_a_file_of_forecasts(cli, job, tmp_path):
    test = job.parent / "test.parquet"
    early = cli("predict", job, test)
    assert (early.exit_code, "Run `foldcast retrain` first" in early.stderr) == (1, True)
    checked = json.loads(cli("validate", job, "--json").stdout)
    assert (checked["passed"], checked["quarantined"], checked["first"]) == (True, 3, "2024-01-01T00:00:00Z")
    trained = json.loads(cli("retrain", job, "--json").stdout)
    assert trained["interval"][0] < trained["score"] < trained["interval"][1]
    assert (trained["version"], trained["promoted"], trained["fits"]) == ("v1", True, {"run": 3, "reused": 0})
    assert Path(checked["report"]).is_file()
    assert Path(trained["report"]).is_file()
    for name in ("p.csv", "p.parquet"):
        assert cli("predict", job, test, "--out", tmp_path / name).exit_code == 0
    assert cli("predict", job, test).stdout == (tmp_path / "p.csv").read_text()
    written = pd.read_parquet(tmp_path / "p.parquet").astype({"status": "str"})
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "p.csv"), written)
    assert "Published 96 rows" in cli("predict", job).stdout
    assert json.loads(cli("monitor", job, "--json").stdout)["published"] == 96
    assert "The champion (*) is v1" in cli("status", job).stdout

    heavy = "{'prefect', 'great_expectations', 'matplotlib', 'pandas'}"
    script = "import sys; from foldcast.cli import main; main(sys.argv[1:], standalone_mode=False)"
    script += f"; print({heavy} & set(sys.modules))"
    assert run("-c", script, "status", job).stdout.endswith("set()\n")
    assert run("-c", script, "predict", job, test, "--out", tmp_path / "p.csv").stdout.endswith(
        "{'pandas'}\n"
    )


def test_refused_data_exits_with_1_and_still_prints_every_key(cli, tmp_path, write_job):
    (tmp_path / "bars.csv").write_text("timestamp,Open\n1704067200,1\n")
    job = write_job(tmp_path, recipe="crypto", data="bars.csv")
    keys = {
        "validate": {"passed", "rows", "quarantined", "first", "last", "report"},
        "retrain": {"version", "promoted", "score", "interval", "fits", "report"},
    }
    for command, expected in keys.items():
        result = cli(command, job, "--json")
        printed = json.loads(result.stdout)
        assert (result.exit_code, expected - printed.keys()) == (1, set())
        assert Path(printed["report"]).is_file()
        assert "bars.csv" in result.stderr
        assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["retrain", "absent.yaml"], "absent.yaml: cannot read the job file"),
        (["predict", "{job}", "x.csv", "--out", "p.txt"], "End it in .csv or .parquet"),
        (["predict", "{job}", "x.csv", "--out", "x.csv"], "would overwrite"),
        (["predict", "{job}", "--submission"], "Name the file to score"),
        (["retrain", "{job}", "--train-until", "soon"], "not a date"),
        (["simulate", "--out", "{job.parent}"], "already holds data"),
    ],
)
def test_wrong_usage_exits_with_2(cli, job, arguments, message):
    result = cli(*(argument.format(job=job) for argument in arguments))
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_formula_stays_text_in_csv():
    frame = pd.DataFrame({"=name": ["=1+1", "@x", "-1.5", "+a", "plain"], "n": [-1, 2, 3, 4, 5]})
    assert (
        csv_text(frame.astype({"=name": "category"})) == "'=name,n\n'=1+1,-1\n'@x,2\n-1.5,3\n'+a,4\nplain,5\n"
    )


@pytest.mark.parametrize("recipe", ["crypto", "orderbook", "volume", "tabular"])
@pytest.mark.slow
def test_the_demo_ends_with_the_path_of_its_report(recipe, tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDCAST_HOME", str(tmp_path / "home"))
    (tmp_path / "tasks.py").write_text("raise SystemExit('a file of the user was imported')")
    result = run("-m", "foldcast", "demo", "--recipe", recipe, cwd=tmp_path)
    assert "Simulated" in Path(result.stdout.split()[-1]).read_text()
    assert "Warning" not in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "tasks.py"]
