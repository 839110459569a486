import csv
import json
from pathlib import Path

import pytest

from foldcast.errors import DataError, JobError
from foldcast.recipes import RECIPES, recipe_class
from foldcast.starter import init

BARS = "date,symbol,open,high,low,close,volume\n2024-01-31,BTC,2,4,1,3,50\n2024-02-01,ETH,2,4,1,oops,50\n"
FIGURES = ("rows", "first", "last")
VENDORS = [
    "binance-spot",
    "binance-futures",
    "cryptodatadownload",
    "kraken",
    "yfinance",
    "metatrader5",
    "tradingview",
    "freqtrade",
]


def written(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return str(folder)


def settings(path):
    return [line.partition("#")[0].strip() for line in path.read_text().splitlines() if line[0] != "#"]


def test_init_says_what_it_understood_and_writes_a_short_job(tmp_path):
    started = init([written(tmp_path / "My Coins", {"a.csv": BARS})], tmp_path / "job.yaml")
    assert settings(started.path) == ["name: my-coins", "recipe: crypto", "data: My Coins"]
    assert started.fault is None
    assert {
        "Rows: 2",
        "Times: 2024-01-31 00:00:00 to 2024-02-01 00:00:00 UTC",
        "Asset_ID: BTC, ETH",
        "timestamp was read from 'date'.",
        "Rows that cannot be read: 1, such as one where Close is not a number: 'oops'.",
    } <= set(started.understood)


def test_bars_without_a_header_are_recognised(tmp_path):
    folder = written(tmp_path / "kraken", {"XBTUSD_60.csv": "1706673600,2,4,1,3,50,7\n"})
    assert init([folder], tmp_path / "job.yaml").job.recipe == "crypto"


def test_a_competitions_folder_gives_its_training_files_and_weights(tmp_path):
    files = {
        "train.csv": BARS + BARS.partition("\n")[2],
        "supplemental_train.csv": BARS,
        "example_test.csv": BARS,
        "asset_details.csv": "Asset_ID,Weight\nBTC,2\nETH,1\n",
    }
    job = init([written(tmp_path / "contest", files)], tmp_path / "elsewhere" / "job.yaml").job
    assert [Path(file).name for file in job.data] == ["train.csv", "supplemental_train.csv"]
    assert job.assets == str(tmp_path / "contest" / "asset_details.csv")


def test_a_side_file_among_the_bars_is_not_taken_for_the_data(tmp_path):
    folder = written(tmp_path / "d", {"asset_details.csv": "Asset_ID,Weight\nBTC,2\n", "coins.csv": BARS})
    started = init([folder], tmp_path / "job.yaml")
    assert (started.job.recipe, started.fault) == ("crypto", None)


def test_odd_characters_in_a_path_survive_the_job_file(tmp_path):
    folder = written(tmp_path / "a: #b [c]", {"a.csv": BARS})
    assert init([folder], tmp_path / "job.yaml").job.data == [folder]


def test_an_existing_job_file_is_never_overwritten(tmp_path):
    (tmp_path / "job.yaml").write_text("mine")
    with pytest.raises(JobError, match="already exists"):
        init([written(tmp_path / "d", {"a.csv": BARS})], tmp_path / "job.yaml")
    assert (tmp_path / "job.yaml").read_text() == "mine"


def test_nothing_is_written_for_data_that_is_not_there(tmp_path):
    with pytest.raises(DataError, match="no data files"):
        init([str(tmp_path / "absent.csv")], tmp_path / "job.yaml")
    assert not list(tmp_path.iterdir())


def test_an_open_question_leaves_a_job_file_to_answer_it_in(tmp_path):
    text = BARS.replace("2024-01-31", "01/02/2024").replace("2024-02-01", "01/03/2024")
    started = init([written(tmp_path / "d", {"a.csv": text})], tmp_path / "job.yaml")
    assert started.path.exists()
    assert "day_first" in started.fault


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_recipes_own_data_is_recognised(recipe, tmp_path):
    (tmp_path / "data").mkdir()
    simulated = recipe_class(recipe).simulate(tmp_path / "data", rows=2000)
    started = init([str(tmp_path / "data" / simulated["data"])], tmp_path / "job.yaml")
    assert (started.job.recipe, started.fault) == (recipe, None)


@pytest.fixture(params=VENDORS)
def vendor_job(request, real_data, cli, tmp_path):
    """A job that init wrote for a real export, and the figures that the export is known to have."""
    job = tmp_path / "job.yaml"
    result = cli("init", real_data / "vendor" / request.param, "--out", job)
    assert result.exit_code == 0, result.output
    with (real_data / "vendor" / "expected.csv").open() as listing:
        return job, next(row for row in csv.DictReader(listing) if row["path"] == request.param)


def test_a_real_export_passes_validation(vendor_job, cli):
    job, expected = vendor_job
    result = json.loads(cli("validate", job, "--json").stdout)
    assert result["passed"]
    assert [str(result[key]) for key in FIGURES] == [expected[key] for key in FIGURES]


@pytest.mark.slow
def test_a_real_export_trains(vendor_job, cli):
    result = cli("retrain", vendor_job[0], "--json")
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["promoted"]
