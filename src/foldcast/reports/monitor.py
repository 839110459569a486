"""The monitor report."""

from pathlib import Path
from typing import Any

from foldcast.health import RECENT_DAYS, Health
from foldcast.job import Job
from foldcast.reports import plots
from foldcast.reports.page import Headline, write_page
from foldcast.reports.plots import Plot
from foldcast.reports.scores import day_plot, group_table, model_table
from foldcast.reports.tables import Cell, Table, aligned, capital

_SHIFTS_SHOWN = 12


def write_monitor_report(path: Path, job: Job, health: Health) -> Plot | None:
    """Returns the plot of the live score against the promised one, if there is a live score."""
    plot, shifts = _live_plot(health), _shifts(health)
    ratios = {name: distance / limit for name, (distance, limit) in shifts.items()}
    write_page(
        path,
        "monitor.html",
        job.name,
        job.simulated,
        health=health,
        headline=headline(health),
        facts=_facts(health),
        plot=plot,
        recent_days=RECENT_DAYS,
        days=group_table("Day", capital(health.title), health.by_day[::-1]),
        drift=plots.intervals(
            "Nearest to their limits", {"distance ÷ limit": ratios}, ("limit", 1), bars=True
        ),
        shifts=shift_table(health),
    )
    return plot


def headline(health: Health) -> Headline:
    sentences = [health.text, health.drift.text]
    if health.decayed:
        drifted = ", and the data has drifted" if health.drift.drifted else ""
        return Headline("bad", f"The score has decayed{drifted}", sentences)
    if health.drift.drifted:
        return Headline("warn", "The data has drifted", sentences)
    if health.live is None:
        return Headline("plain", "No live score yet", sentences)
    if health.decayed is None:
        return Headline("plain", "Too early to judge the live score", sentences)
    return Headline("good", "No decay or drift found", sentences)


def score_table(health: Health) -> Table:
    return model_table(capital(health.title), _scores(health), "Score")


def shift_table(health: Health) -> Table:
    moved, usual = Cell("moved", tone="warn"), Cell("usual", tone="plain")
    rows = ([name, *pair, moved if pair[0] > pair[1] else usual] for name, pair in _shifts(health).items())
    return Table.of(["Feature", "Distance", "Limit", "State"], rows)


def _scores(health: Health) -> dict[str, Any]:
    scores = {"promised": health.promised, "live": health.live}
    if str(health.recent) != str(health.live):
        scores[f"last {RECENT_DAYS} days"] = health.recent
    return {name: score for name, score in scores.items() if score}


def _shifts(health: Health) -> dict[str, tuple[float, float]]:
    return {
        f"forecast of {shift.name}" if shift.is_forecast else shift.name: (shift.distance, shift.limit)
        for shift in health.drift.shifts[:_SHIFTS_SHOWN]
    }


def _live_plot(health: Health) -> Plot | None:
    if health.by_day:
        level = (f"promised by {health.version}", health.promised)
        return day_plot(f"Live {health.title} by day", "live", health.by_day, level)
    return plots.intervals(capital(health.title), {"": _scores(health)}, wide=True) if health.live else None


def _facts(health: Health) -> list[tuple[Any, ...]]:
    return [
        ("Champion", health.version),
        *((capital(name), *aligned([score])[0]) for name, score in _scores(health).items()),
        ("Forecasts scored", health.scored, f"of {health.published:,} published"),
    ]
