"""The `date` column of the volume and order-book recipes."""

from datetime import date, datetime

import pandas as pd
import pytest

import foldcast
from foldcast.errors import JobError
from foldcast.job import Job
from foldcast.jobfile import load_job
from foldcast.publishing import publish_new_rows
from foldcast.reading import UNREADABLE, Layout, read_rows
from foldcast.recipes import recipe_for
from foldcast.recipes.days import DATE_COLUMN
from foldcast.recipes.orderbook.simulate import simulate_session
from foldcast.recipes.volume.simulate import simulate_days
from foldcast.rows import read_job_rows, until_cut_off

DAYS = pd.to_datetime(["2024-06-30", None, "2024-07-01"])


def read(source, **reading):
    return read_rows(
        source, Layout((DATE_COLUMN,)), Job(name="a", recipe="volume", data="a", reading=reading)
    )


def dated(rows):
    """Day 1 becomes 2024-06-29."""
    days = pd.Timestamp("2024-06-28") + pd.to_timedelta(rows["date"], unit="D")
    return rows.assign(date=days.dt.strftime("%Y-%m-%d"))


@pytest.mark.parametrize(
    "spelling", ["%Y%m%d", "%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y", "%Y-%m-%d 00:00:00+08:00"]
)
def test_a_date_is_read_as_a_number_and_echoed_as_written(spelling, tmp_path):
    written = [*DAYS.dropna().strftime(spelling), "soon"]
    pd.DataFrame({"x": 1, "date": written}).to_csv(tmp_path / "a.csv", index=False)
    table = read(tmp_path / "a.csv", timezone="Asia/Shanghai")
    assert table.frame["date"].fillna(0).tolist() == [20240630, 20240701, 0]
    assert table.frame[UNREADABLE].dropna().to_dict() == {2: "date is not a day: 'soon'"}
    assert table.echo["date"].tolist() == written


WRITERS = {
    "dates.parquet": lambda frame, path: frame.assign(date=DAYS.date).to_parquet(path),
    "zoned.parquet": lambda frame, path: frame.assign(date=DAYS.tz_localize("Asia/Tokyo")).to_parquet(path),
    "epochs.parquet": lambda frame, path: frame.assign(date=[1719705600, None, 1719792000]).to_parquet(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_s_own_dates_keep_their_day(name, tmp_path):
    WRITERS[name](pd.DataFrame({"x": 1, "date": DAYS}), tmp_path / name)
    frame = read(tmp_path / name).frame
    assert frame["date"].fillna(0).tolist() == [20240630, 0, 20240701]
    assert frame[UNREADABLE].isna().all()


@pytest.fixture(params=["volume", "orderbook"])
def dates_until(request, tmp_path, write_job):
    """The dates that a cut-off leaves of three days."""

    def kept(until, calendar):
        books = request.param == "orderbook"
        rows = pd.concat(simulate_session(70, date=n) for n in (1, 2, 3)) if books else simulate_days(3, 2)
        (dated(rows) if calendar else rows).to_csv(tmp_path / "a.csv", index=False)
        recipe = recipe_for(
            load_job(write_job(tmp_path, recipe=request.param, data="a.csv", train_until=until))
        )
        return set(until_cut_off(recipe, read_job_rows(recipe)).frame["date"])

    return kept


def test_train_until_may_be_a_date_where_the_data_has_dates(dates_until):
    assert dates_until(date(2024, 6, 30), True) == dates_until(20240630, True) == {20240629, 20240630}
    assert dates_until(2, False) == {1, 2}


@pytest.mark.parametrize(
    ("until", "calendar", "cause"),
    [
        (date(2024, 6, 30), False, "counts days"),
        (1, True, "holds calendar dates"),
        (datetime(2024, 6, 30, 12), True, "needs a whole day"),
    ],
)
def test_a_cut_off_of_another_kind_is_refused(dates_until, until, calendar, cause):
    with pytest.raises(JobError, match=cause):
        dates_until(until, calendar)


@pytest.mark.parametrize("recipe", ["volume", pytest.param("orderbook", marks=pytest.mark.slow)])
def test_dated_rows_are_trained_on_and_the_later_ones_published(recipe, server, tmp_path, write_job):
    if recipe == "volume":
        rows, options = simulate_days(33, 10, flaws=False), {}
    else:
        rows = pd.concat(simulate_session(400, date=day) for day in (31, 32, 33))
        options = {"thresholds": {10: 0.0005}}
    rows = dated(rows)
    rows.to_csv(tmp_path / "a.csv", index=False)
    quick = {"models": "lightgbm", "folds": {"k": 2}, "params": {"rounds": 3}, "options": options}
    job = write_job(tmp_path, recipe=recipe, data="a.csv", train_until="2024-07-30", **quick)
    assert foldcast.retrain(job).promoted
    published = pd.read_parquet(publish_new_rows(load_job(job)).latest)
    later = rows[rows["date"] > "2024-07-30"]
    assert published["date"].astype(str).tolist() == ["20240731"] * len(later)
    assert published["data_time"].iloc[-1].startswith("2024-07-31")
    assert foldcast.predict(job, later)["date"].tolist() == later["date"].tolist()
