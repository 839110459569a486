from dataclasses import replace

import pytest

from foldcast.bootstrap import Score
from foldcast.drift import Drift, Shift
from foldcast.health import Health
from foldcast.job import Job
from foldcast.reports.monitor import write_monitor_report
from foldcast.summary import GroupScore

LIVE = Score(-0.02, -0.04, 0.0)
DAYS = [
    GroupScore("2024-01-01", 9, Score(0.9, 0.8, 1.0)),
    *(GroupScore(f"2024-01-0{d}", 900, LIVE) for d in (2, 3)),
]
DECAYED = Health(
    version="v2",
    title="correlation",
    higher_is_better=True,
    promised=Score(0.05, 0.03, 0.07),
    published=2000,
    scored=1809,
    live=LIVE,
    recent=LIVE,
    by_day=DAYS,
    decayed=True,
    text="The score has decayed.",
    drift=Drift(
        True, "Drift: <b>x</b> moved.", [Shift("<b>x</b>", 0.9, 0.3, False), Shift("y", 0.1, 0.3, True)]
    ),
)


@pytest.fixture
def written(tmp_path, page):
    def write(health):
        job, path = Job(name="spot", recipe="crypto", data=["bars.csv"]), tmp_path / "monitor.html"
        return write_monitor_report(path, job, health), page(path)

    return write


def test_decay_and_drift_come_first_with_their_figures(written):
    plot, report = written(DECAYED)
    assert report.headings[0] == "The score has decayed, and the data has drifted"
    assert "promised by v2" in plot.svg
    assert report.row("2024-01-03") == ["2024-01-03", "900", "-0.0200", "-0.0400 to 0.0000"]
    assert report.row("<b>x</b>") == ["<b>x</b>", "0.9", "0.3", "moved"]
    assert report.row("forecast of y")[-1] == "usual"
    assert report.inert and "Simulated" not in report.text


def test_a_stub_of_a_day_is_listed_but_not_drawn(written):
    plot, report = written(DECAYED)
    assert plot.title == "Live correlation by day (1 with too few rows is not drawn)"
    assert report.row("2024-01-01")[:3] == ["2024-01-01", "9", "0.9000"]


def test_rows_without_time_are_compared_as_a_whole(written):
    plot, _ = written(replace(DECAYED, by_day=[]))
    assert ">promised<" in plot.svg and ">live<" in plot.svg


def test_before_any_label_there_is_no_plot(written):
    quiet = Drift(False, "There are too few new rows.", [])
    plot, report = written(replace(DECAYED, live=None, recent=None, by_day=[], decayed=False, drift=quiet))
    assert plot is None and report.headings[0] == "No live score yet"
