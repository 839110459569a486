"""The values that lie furthest from the rest of their series."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from foldcast.reading.layout import FILE, ROW
from foldcast.recipes.base import Recipe
from foldcast.reports.profile import sample_of
from foldcast.reports.tables import Table, capital, moment
from foldcast.rows import naming_columns

YARDSTICK_ROWS = 50_000
_SHOWN, _PER_COLUMN = 12, 3
_FAR = 4
"""Interquartile ranges from the median: 5.4 standard deviations of a normal distribution."""


def outliers(recipe: Recipe, frame: pd.DataFrame, good: np.ndarray, names: Mapping[str, str]) -> Table:
    """The furthest values in all the good rows, one for each row. No column crowds out the others."""
    skipped, series = {*naming_columns(recipe), *recipe.job.categorical}, recipe.series_column
    columns = [name for name in frame if frame[name].dtype.kind == "f" and name not in skipped]
    codes = frame[series].cat.codes.to_numpy(np.intp) if series else np.zeros(len(frame), dtype=np.intp)
    rows, bad = np.flatnonzero(good), np.flatnonzero(~good)
    rows = rows[sample_of(len(rows), YARDSTICK_ROWS)]
    yardstick = frame[columns].take(rows).to_numpy(float)
    low, median, high = _quartiles(yardstick, codes[rows], int(codes.max()) + 1)

    found = []
    for number, name in enumerate(columns):
        values, spread = frame[name].to_numpy(), high[number] - low[number]
        with np.errstate(all="ignore"):
            distance = values - median[number].take(codes)
            distance /= np.where(spread > 0, spread, np.nan).take(codes)
        np.abs(distance, out=distance)
        distance[bad] = 0
        far = np.flatnonzero(distance > _FAR)
        for rank, row in enumerate(far[np.argsort(-distance[far])[:_SHOWN]]):
            found.append(
                (rank < _PER_COLUMN, distance[row], row, name, values[row], median[number, codes[row]])
            )

    best_of_row = {entry[2]: entry for entry in sorted(found)}
    chosen = sorted(best_of_row.values(), reverse=True)[:_SHOWN]
    shown = sorted((entry[1:] for entry in chosen), reverse=True)
    located = frame.take([row for _, row, *_ in shown])
    places = {}
    if series:
        places[capital(recipe.series_title)] = [names.get(value, value) for value in located[series]]
    if (clock := recipe.clock(located)) is not None:
        places["Time"] = [moment(recipe.describe_clock(int(time))) for time in clock]
    places |= {"File": [str(file).rpartition("/")[2] for file in located[FILE]], "Row": list(located[ROW])}
    return Table.of(
        ["Column", "Value", "Median", "Distance", *places],
        (
            [name, value, usual, distance, *place]
            for (distance, _, name, value, usual), *place in zip(shown, *places.values(), strict=True)
        ),
    )


def _quartiles(values: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    """(3, columns, series), ignoring missing values."""
    quartiles = np.full((3, values.shape[1], count), np.nan)
    for code, rows in pd.Series(codes).groupby(codes).indices.items():
        ordered = np.sort(values[rows].T)
        last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
        at = np.rint(np.outer(last, (0.25, 0.5, 0.75))).astype(np.intp)
        quartiles[:, :, code] = np.take_along_axis(ordered, at, axis=1).T
    return quartiles
