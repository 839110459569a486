from datetime import date, datetime

import pytest

from foldcast import JobError, load_job
from foldcast.jobfile import override
from foldcast.recipes import recipe_for

BASE = "name: spot\nrecipe: crypto\ndata: bars/\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "job.yaml").write_text(text, encoding=encoding)
        return load_job(tmp_path / "job.yaml")

    return load


def test_paths_start_at_the_job_file(load, tmp_path):
    job = load("name: spot\nrecipe: crypto\ndata: [a.csv, 's3://bucket/b']\nassets: ../w.csv\n")
    assert job.data == [str(tmp_path / "a.csv"), "s3://bucket/b"]
    assert job.assets == str(tmp_path.parent / "w.csv")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_windows_loads(load, encoding):
    assert load(BASE.replace("\n", "\r\n"), encoding).name == "spot"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "fold: {k: 3}", "unknown key 'fold'. Did you mean 'folds'"),
        (BASE + "params: {learningrate: 1}", "Did you mean 'learning_rate'"),
        ("name: a\nrecipe: crypto\ndata: bars\npublish: bars/", "publish is the data folder"),
        (BASE + "features: {custom: [{function: 'a:b', look: 1}]}", "Did you mean 'lookback'"),
        (BASE + "options: {horizn: 5}", "'options.horizn'. Did you mean 'horizon'"),
        (BASE + "target: y", "no use for 'target'"),
        (BASE + "folds: {k: 1}", "folds.k: .* greater than or equal to 2"),
        (BASE + "schedule: {retrain: nightly}", "not a cron schedule"),
        (BASE + "schedule: {timezone: Mars}", "not a time zone"),
        (BASE + "validation: {max_age: 5}", "with its unit"),
        (BASE + "train_until: 30/06/2024", "not a date such as"),
        (BASE + "name: twice", "line 4: not valid YAML"),
        ("name: ../up\nrecipe: crypto\ndata: x", "must name a folder"),
        ("name: spot\nrecipe: crypto", "exactly one of data"),
        ("name: spot\nrecipe: stocks\ndata: x", "choose from crypto"),
        ("", "needs name, recipe and data"),
    ],
)
def test_a_wrong_job_names_the_file_and_the_remedy(load, text, message):
    with pytest.raises(JobError, match=f"job.yaml.*{message}"):
        recipe_for(load(text))


def test_a_cut_off_is_a_whole_day_or_a_moment(load):
    job = load(BASE + "train_until: 2024-06-30")
    assert job.train_until == date(2024, 6, 30)
    assert override(job, {"train_until": "2024-06-30T00:00"}).train_until == datetime(2024, 6, 30)
    recipe = recipe_for(job)
    assert recipe.describe_clock(recipe.cut_off(job.train_until)) == "2024-06-30T23:59:59Z"
    zoned = override(job, {"train_until": "2024-06-30T09:00+09:00"}).train_until
    assert recipe.describe_clock(recipe.cut_off(zoned)) == "2024-06-30T00:00:00Z"


def test_an_override_keeps_what_it_does_not_name(load):
    job = override(
        load(BASE + "folds: {k: 3, period: 2d}\nschedule: {validate: '0 * * * *'}"), {"folds": {"k": 4}}
    )
    assert (job.folds.k, job.folds.period.days, job.schedule.validation) == (4, 2, "0 * * * *")
