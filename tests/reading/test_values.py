import numpy as np
import pandas as pd
import pytest

from foldcast.errors import DataError
from foldcast.reading import UNREADABLE, Column, Layout


@pytest.fixture
def typed(write, read):
    """Cells as a tab-separated file has them, read as one kind: their values, and their faults."""

    def typed(kind, cells, **reading):
        text = "n\tx\n" + "".join(f"{at}\t{cell}\n" for at, cell in enumerate(cells))
        frame = read(write("a.tsv", text), Layout((Column("n"), Column("x", kind))), reading=reading).frame
        return [None if pd.isna(value) else value for value in frame["x"]], frame[
            UNREADABLE
        ].dropna().to_dict()

    return typed


def moments(*texts):
    return [text and pd.Timestamp(text) for text in texts]


@pytest.mark.parametrize(
    "spelling",
    [
        "1706708700",
        "1706708700.0",
        "1706708700000",
        "1706708700000000",
        "1706708700000000000",
        "1.7067087E+12",
        "2024-01-31 13:45",
        "2024-01-31T13:45:00Z",
        "2024-01-31T13:45:00.000000000",
        "2024-01-31T22:45:00+09:00",
        "2024-01-31 08:45:00 -0500",
        "2024-01-31 13:45:00 UTC",
        "2024/01/31 13:45",
        "2024.01.31 13:45:00",
        "31.01.2024 13:45",
        "31.01.2024 19:15:00.000 GMT+0530",
        "1/31/24 1:45 PM",
        "31 Jan 2024 13:45",
        "Wed, 31 Jan 2024 13:45:00 GMT",
        "January 31, 2024, 1:45 p.m.",
        "20240131 134500",
        "20240131134500",
        "202401311345",
        "45322.5729166667",
    ],
)
def test_spellings_of_one_moment(spelling, typed):
    assert typed("time", [spelling]) == (moments("2024-01-31 13:45"), {})


def test_each_epoch_has_its_own_unit_and_strays_keep_their_year(typed):
    values, _ = typed("time", [1706708700, 1706708760000, 1706708820000000, 0, 9999999999])
    assert values == moments(
        "2024-01-31 13:45", "2024-01-31 13:46", "2024-01-31 13:47", "1970", "2286-11-20 17:46:39"
    )


def test_a_cell_that_is_no_time_marks_its_row(typed):
    values, faults = typed("time", ["2024-01-31", "soon", "", "2024-02-30", "March 2024", "2024-02-01", "12"])
    assert values == moments("2024-01-31", None, None, None, None, "2024-02-01", None)
    assert faults == {
        1: "x is not a time: 'soon'",
        3: "x is not a time: '2024-02-30'",
        4: "x is not a time: 'March 2024'",
        6: "x is not a time: '12'",
    }


def test_day_and_month_are_told_apart_by_the_other_rows_or_by_the_job(typed):
    assert typed("time", ["01/02/2024", "13/02/2024"])[0] == moments("2024-02-01", "2024-02-13")
    assert typed("time", ["01/02/2024", "01/13/2024"])[0] == moments("2024-01-02", "2024-01-13")
    with pytest.raises(DataError, match=r"cannot tell the day from the month in '01/02/2024'.*day_first"):
        typed("time", ["01/02/2024", "02/02/2024"])
    assert typed("time", ["01/02/2024"], day_first=True)[0] == moments("2024-02-01")
    assert typed("time", ["01/02/2024"], day_first=False)[0] == moments("2024-01-02")


def test_the_jobs_zone_applies_only_to_times_without_one(typed):
    values, _ = typed(
        "time", ["2024-07-01 09:30", "2024-07-01T09:30Z", 1719826200], timezone="America/New_York"
    )
    assert values == moments("2024-07-01 13:30", "2024-07-01 09:30", "2024-07-01 09:30")


def test_the_hour_that_clocks_repeat_is_placed_by_its_order(typed):
    cells = [
        f"2024-11-03 {clock}" for clock in ("00:30", "01:00", "01:00", "01:30", "01:00", "01:30", "02:00")
    ]
    values, _ = typed("time", cells, timezone="America/New_York")
    assert [f"{value:%H:%M}" for value in values] == [
        "04:30",
        "05:00",
        "05:00",
        "05:30",
        "06:00",
        "06:30",
        "07:00",
    ]


def test_hourly_bars_keep_both_of_the_repeated_hours(write, read):
    hours = pd.date_range("2024-11-03 04:00", periods=4, freq="h")
    local = hours.tz_localize("UTC").tz_convert("America/New_York").tz_localize(None)
    text = "time,symbol,open,high,low,close,volume\n"
    text += "".join(f"{time},{asset},1,1,1,1,1\n" for time in local for asset in "AB")
    frame = read(write("a.csv", text), reading={"timezone": "America/New_York"}).frame
    assert frame["timestamp"].tolist() == hours.repeat(2).tolist()


def test_times_of_day_are_seconds(typed):
    assert typed("time_of_day", ["09:40:03", "9:40", "1:00:00.5 PM", "", "25:00"]) == (
        [34803, 34800, 46800.5, None, None],
        {4: "x is not a time of day: '25:00'"},
    )


def test_numbers_keep_infinity_and_mark_only_text(typed):
    assert typed("number", ["1.5", "inf", "-Infinity", "NULL", "n/a", "", "oops", "−2", "(3)", "1e-3"]) == (
        [1.5, np.inf, -np.inf, None, None, None, None, -2, -3, 0.001],
        {6: "x is not a number: 'oops'"},
    )


def test_a_comma_that_could_mark_thousands_or_decimals_needs_the_setting(typed):
    with pytest.raises(DataError, match=r"'1,234' has decimals or thousands.*decimal"):
        typed("number", ["1,234", "12"])
    assert typed("number", ["1,234", "12"], decimal=",")[0] == [1.234, 12]
    assert typed("number", ["1,234", "12"], decimal=".")[0] == [1234, 12]
    assert typed("number", ["1,234", "0,5"])[0] == [1.234, 0.5]


def test_a_point_is_in_doubt_only_between_semicolons(write, read):
    layout = Layout((Column("x"),))
    assert read(write("a.csv", "n,x\n1,1.234\n"), layout).frame["x"].tolist() == [1.234]
    assert read(write("b.csv", "n;x\n1;1.234\n2;2.5\n"), layout).frame["x"].tolist() == [1.234, 2.5]
    with pytest.raises(DataError, match=r"'1\.234' has decimals or thousands"):
        read(write("c.csv", "n;x\n1;1.234\n2;12\n"), layout)


def test_text_stays_as_written(typed):
    assert typed("text", ["007", " a b ", "None", "NA", "", "1.50"])[0] == [
        "007",
        "a b",
        "None",
        None,
        None,
        "1.50",
    ]


def test_whole_numbers_that_pandas_wrote_as_floats_are_the_same_text(typed):
    assert typed("text", ["3.0", "", "12.0"])[0] == ["3", None, "12"]


@pytest.mark.parametrize(
    ("cells", "values", "faults"),
    [
        (["1", "2.5", "", "3"], [1, 2.5, None, 3], {}),
        (["1", "2", "oops", "3"], [1, 2, None, 3], {2: "x is not a number: 'oops'"}),
        (["1", "a", "b", "c"], ["1", "a", "b", "c"], {}),
        (["00712", "12345"], ["00712", "12345"], {}),
        (["2024-01-31", "2024-02-01"], moments("2024-01-31", "2024-02-01"), {}),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"], {}),
        (["5%", "12.5 %"], [0.05, 0.125], {}),
        (["May", "June"], ["May", "June"], {}),
        (["True", "False"], ["True", "False"], {}),
    ],
)
def test_auto_columns_take_the_kind_of_their_values(cells, values, faults, typed):
    assert typed("auto", cells) == (values, faults)


@pytest.mark.parametrize(
    ("numbers", "texts", "are_amounts"),
    [
        (np.arange(300) / 8, ["n.a."] * 9, True),
        (np.arange(300) * 7, ["n.a.", "unknown", "<5"] * 30, True),
        (np.arange(300) % 50 / 8, ["n.a."] * 9, True),
        (np.arange(300) / 8, [f"{n} kg" for n in range(9)], True),
        (np.arange(300) * 7, [f"PC {n}" for n in range(9)], False),
        (np.arange(300) % 3, ["3+"] * 9, False),
        (np.arange(300) % 50, ["other"] * 9, False),
        (np.arange(300) % 50 / 8, [f"V{n}" for n in range(30)] * 3, False),
    ],
    ids=["amounts", "counts", "rounded", "units", "tickets", "few levels", "branches", "diagnoses"],
)
def test_text_among_amounts_is_unreadable_and_among_codes_is_a_code(numbers, texts, are_amounts, typed):
    values, faults = typed("auto", [*numbers, *texts])
    assert values[300:] == ([None] * len(texts) if are_amounts else texts)
    assert faults.get(300) == (f"x is not a number: {texts[0]!r}" if are_amounts else None)


def test_an_auto_column_has_one_kind_across_files(write, read, tmp_path):
    write("d/1.csv", "code,day\n1,\n2,\n")
    write("d/2.csv", "code,day\nA,2024-01-31\nB,2024-02-01\n")
    for _ in ("cold", "warm"):
        frame = read(tmp_path / "d", Layout((), others="auto"), cache=tmp_path / "cache").frame
        assert frame["code"].tolist() == ["1", "2", "A", "B"]
        assert frame["day"].dtype == "datetime64[us]"
