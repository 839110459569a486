"""The column profile, coverage and outliers."""

import numpy as np
import pandas as pd
import pytest

from foldcast.job import Job
from foldcast.recipes import recipe_for
from foldcast.reports import profile
from foldcast.reports.coverage import coverage, steps_between
from foldcast.reports.outliers import outliers

DAY = 1440


@pytest.fixture
def recipe():
    return recipe_for(Job(name="bars", recipe="crypto", data=["bars.csv"]))


def bars(**minutes):
    parts = [
        pd.DataFrame(
            {"timestamp": pd.Timestamp("2024-01-01") + pd.to_timedelta(list(own), "min"), "Asset_ID": name}
        )
        for name, own in minutes.items()
    ]
    frame = pd.concat(parts, ignore_index=True).astype(
        {"Asset_ID": "category", "timestamp": "datetime64[us]"}
    )
    return frame.assign(_file="/data/bars.csv", _row=frame.index + 1)


def test_the_profile_of_a_small_table(texts):
    frame = pd.DataFrame(
        {
            "x": [1, 1, 1, 2, 3, np.inf, np.nan, np.nan],
            "kind": pd.Categorical([*"aaaaaab", None], categories=list("abc")),
            "when": pd.date_range("2024-01-01", periods=8),
            "empty": np.nan,
        }
    )
    found = profile.profile(frame)
    x, kind, when, empty = texts(found.columns)
    assert x == ["x", "number", "3", "25.00%", "12.50%", "37.50%", "1", "1", "1", "1", "2", "3", "3"]
    assert kind[:6] == ["kind", "text", "2", "12.50%", "0%", "75.00%"]
    assert (when[1], when[6], when[-1]) == ("time", "2024-01-01", "2024-01-08")
    assert empty == ["empty", "number", "0", "100%", "0%", "0%", *"–" * 7]
    assert [row[:2] for row in texts(found.missing_by_column)] == [["empty", "8"], ["x", "2"], ["kind", "1"]]
    assert [row[:2] for row in texts(found.missing_by_row)] == [["1", "6"], ["2", "1"], ["3", "1"]]


def test_a_large_table_is_sampled_in_the_open_and_keeps_its_exact_range(texts):
    values = np.ones(profile.EXACT_CELLS // 100 + 1)
    values[[7, 8, 9]] = -5, 900, np.nan
    found = profile.profile(pd.DataFrame(dict.fromkeys(range(100), values), copy=False))
    row = texts(found.columns)[0]
    assert row[2].startswith("≥")
    assert (row[3], row[6], row[9], row[-1]) == ("<0.01%", "-5", "1", "900")
    assert "a sample of 30,000 of the 120,001 rows" in found.note


def test_coverage_counts_each_assets_own_gaps_and_those_of_all(recipe, texts):
    frame = bars(A=[*range(10), *range(15, 20)], B=[2, 3, 5, 6, 7])
    good = np.ones(len(frame), dtype=bool)
    good[-2] = False
    assert texts(coverage(recipe, frame, good, {"A": "Alpha"}).gaps) == [
        ["Alpha", "15", "2024-01-01", "2024-01-01 00:19", "75.00%", "1", "5", "2024-01-01 00:09"],
        ["B", "4", "2024-01-01 00:02", "2024-01-01 00:07", "66.67%", "2", "1", "2024-01-01 00:03"],
    ]


def test_a_stray_time_does_not_stretch_the_plot(recipe):
    frame = bars(A=[-28_401_120, *range(3000)])
    found = coverage(recipe, frame, np.ones(len(frame), dtype=bool), {})
    assert found.gaps.rows[0][2].text == "1970-01-01"
    assert found.plot.svg.count(">2024-01-0") >= 5
    assert "drawn shorter" in found.note


def test_nights_and_weekends_are_not_gaps():
    times = np.array([day * DAY + minute for day in range(28) if day % 7 < 5 for minute in range(570, 960)])
    steps = steps_between(np.delete(times, [1000, 1001]), DAY)
    assert steps[steps > 1].tolist() == [3]


def test_missing_daily_files_are_gaps():
    times = np.array(
        [day * DAY + hour * 60 for day in range(12) if day not in (2, 5, 8) for hour in range(24)]
    )
    steps = steps_between(times, DAY)
    assert steps[steps > 1].tolist() == [25, 25, 25]


def test_times_on_no_grid_have_only_their_long_breaks_as_gaps():
    lengths = np.random.default_rng(0).integers(1, 100, 200)
    lengths[50] = 100_000
    assert np.flatnonzero(steps_between(lengths.cumsum(), DAY) > 1).tolist() == [49]


def test_an_outlier_is_judged_within_its_asset_and_among_good_rows(recipe, texts):
    frame = bars(small=range(100), large=range(100))
    frame["Volume"] = np.tile([1.0, 2.0, 3.0, 2.0, 2.0, 1.0, 3.0, 1.0, 3.0, 2.0], 20) * np.repeat(
        [1, 1000], 100
    )
    frame.loc[[2, 6], "Volume"] = 42, 1e9
    assert texts(outliers(recipe, frame, frame.index != 6, {})) == [
        ["Volume", "42", "2", "20", "small", "2024-01-01 00:02", "bars.csv", "3"]
    ]
