"""Which series have rows when."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldcast.recipes.base import Recipe
from foldcast.reports import plots
from foldcast.reports.tables import Table, capital, moment, percent

_CELLS, _SERIES_DRAWN = 160, 25
_LONGEST_CLOSURE_DAYS = 5
_LEGEND = {
    "3": ("complete", "#3b82e0"),
    "2": ("over 90%", "#9cc3f2"),
    "1": ("under 90%", plots.ORANGE),
    "0": ("no rows", plots.RED),
}


@dataclass(frozen=True)
class Coverage:
    plot: plots.Plot
    note: str
    gaps: Table


def coverage(
    recipe: Recipe, frame: pd.DataFrame, good: np.ndarray, names: Mapping[str, str]
) -> Coverage | None:
    """Of the good rows. None where they have no time, or only one."""
    clock = recipe.clock(frame)
    if clock is None:
        return None
    index, times = pd.factorize(clock[good], sort=True)
    if len(times) < 2:
        return None
    steps = steps_between(times, recipe.day)
    place = np.append(0, steps.cumsum())
    # On the plot no break takes more than a twentieth of the times, so one stray date cannot stretch it.
    shortened = np.minimum(steps, max(2, len(times) // 20))
    drawn = np.append(0, shortened.cumsum())
    cells = min(_CELLS, int(drawn[-1]) + 1)
    edges = np.arange(cells + 1) * (drawn[-1] + 1) // cells

    def when(time: int) -> str:
        return moment(recipe.describe_clock(int(times[time])))

    strips, rows, lacking = {}, [], {}
    for name, own in _by_series(recipe, frame, good, index, names):
        present = own[np.diff(own, prepend=-1) > 0]
        missed = np.diff(place[present]) - 1
        longest = int(missed.max(initial=0))
        share = len(present) / (len(present) + int(missed.sum()))
        after = when(present[missed.argmax()]) if longest else None
        span = (when(own[0]), when(own[-1]))
        rows.append([name, len(own), *span, percent(share), int(np.count_nonzero(missed)), longest, after])
        strips[name], lacking[name] = _strip(drawn[present], edges), len(times) - len(present)

    title = (
        f"Good rows over time, by {recipe.series_title}" if recipe.series_column else "Good rows over time"
    )
    note = "Regular closures, such as nights and weekends, are left out."
    if (shortened < steps).any():
        note += " Very long gaps are drawn shorter than they are."
    if len(strips) > _SERIES_DRAWN:
        note += f" The plot has the {_SERIES_DRAWN} of {len(strips):,} that lack the most rows."
        strips = {name: strips[name] for name in sorted(lacking, key=lambda n: -lacking[n])[:_SERIES_DRAWN]}
    along = [when(time) for time in np.searchsorted(drawn, edges[:-1])]
    if recipe.time_column and times[-1] - times[0] > 20 * recipe.day:
        along = [label[:10] for label in along]
    headings = ["Rows", "First", "Last", "Coverage", "Gaps", "Longest gap", "Last row before it"]
    first = capital(recipe.series_title) if recipe.series_column else ""
    return Coverage(
        plots.strips(title, strips, _LEGEND, plots.spaced(along)), note, Table.of([first, *headings], rows)
    )


def steps_between(times: np.ndarray, day: int) -> np.ndarray:
    """How many time steps lie between neighbours among ascending, distinct times. More than 1 is a gap.

    A break is a closure, and one step, if it is short and many others end at the same time of day or week.
    Where times follow no grid, only a break far longer than usual is a gap.
    """
    lengths = np.diff(times)
    step = np.quantile(lengths, 0.5, method="lower")
    on_grid = np.mean(np.abs(lengths - step) <= step / 8) >= 0.5
    breaks = np.flatnonzero(lengths > step * (1.5 if on_grid else 20))
    ends, days = times[breaks + 1], len(pd.unique(times // day))
    whole_days = (lengths[breaks] - step) % day == 0  # such as missing daily files
    daily = ~whole_days & (_alike(ends % day) >= max(3, days // 4))
    weekly = _alike(ends % (7 * day)) >= max(3, days // 20)
    gaps = breaks[~(daily | weekly) | (lengths[breaks] > _LONGEST_CLOSURE_DAYS * day)]
    steps = np.ones(len(lengths), dtype=np.int64)
    steps[gaps] = np.rint(lengths[gaps] / step)
    return steps


def _alike(values: np.ndarray) -> np.ndarray:
    """How often each one's value occurs."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[which]


def _by_series(
    recipe: Recipe, frame: pd.DataFrame, good: np.ndarray, index: np.ndarray, names: Mapping[str, str]
) -> list[tuple[str, np.ndarray]]:
    """Each series' name, with the ascending `index` of its good rows."""
    if not recipe.series_column:
        return [("All rows", np.sort(index))]
    series = frame[recipe.series_column].array[good]
    order = np.argsort(series.codes, kind="stable")
    starts = np.searchsorted(series.codes[order], np.arange(len(series.categories)))
    parts = zip(series.categories, np.split(index[order], starts)[1:], strict=True)
    found = [(names.get(value, str(value)), np.sort(own)) for value, own in parts if len(own)]
    return sorted(found, key=lambda pair: pair[0].zfill(20) if pair[0].isdigit() else pair[0])


def _strip(present: np.ndarray, edges: np.ndarray) -> str:
    """A key of the legend for each cell, and blanks before the series' first row and after its last."""
    expected = np.diff(np.clip(edges, present[0], present[-1] + 1))
    found = np.diff(np.searchsorted(present, edges))
    cases = [expected == 0, found == expected, found > 0.9 * expected, found > 0]
    return "".join(np.select(cases, [" ", "3", "2", "1"], "0"))
