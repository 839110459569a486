"""What each column holds, and what is missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foldcast.reports.tables import Cell, Table, barred, moment, number, percent

EXACT_CELLS = 12_000_000
_SAMPLE_CELLS = 3_000_000
_QUANTILES = (0.01, 0.25, 0.5, 0.75, 0.99)
_HEADINGS = (
    *("Column", "Type", "Distinct", "% missing", "% infinite", "% in the largest value"),
    *("Min", "1%", "25%", "Median", "75%", "99%", "Max"),
)
_ROW_BANDS = (0, 1, 2, 3, 6, 11, 21, 51, 101)


@dataclass(frozen=True)
class Profile:
    columns: Table
    note: str
    missing_by_column: Table
    missing_by_row: Table


def sample_of(count: int, most: int) -> np.ndarray:
    """Ascending positions, one from each of `most` equal stretches: no period of the data can alias."""
    if count <= most:
        return np.arange(count)
    edges = np.arange(most + 1) * count // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def profile(frame: pd.DataFrame) -> Profile:
    """Of a frame with at least one row."""
    note, sample = "The largest value is the one that most rows hold. Ranges leave infinities out.", None
    if frame.size > EXACT_CELLS:
        sample = sample_of(len(frame), max(10_000, _SAMPLE_CELLS // frame.shape[1]))
        note += (
            f" For numbers and times, distinct values, the largest value and the quantiles come from a sample"
            f" of {len(sample):,} of the {len(frame):,} rows. All else is exact."
        )
    in_row, in_column, rows = np.zeros(len(frame), dtype=np.uint16), {}, []
    for name, column in frame.items():
        absent = column.isna().to_numpy()
        if missing := int(np.count_nonzero(absent)):
            in_column[str(name)] = missing
            in_row += absent
        kind, distinct, *rest = _ordered(column, sample) if column.dtype.kind in "fiuM" else _text(column)
        rows.append([str(name), kind, distinct, percent(missing / len(frame)), *rest])
    by_column = dict(sorted(in_column.items(), key=lambda item: -item[1]))
    return Profile(
        Table.of(_HEADINGS, rows),
        note,
        _shares("Column", by_column, len(frame)),
        _shares("Values missing", _bands(np.bincount(in_row)), len(frame)),
    )


def _text(column: pd.Series) -> list[Any]:
    counts = column.value_counts(sort=False).to_numpy()
    largest = percent(counts.max(initial=0) / len(column))
    return ["text", int(np.count_nonzero(counts)), percent(0), largest, *[""] * (len(_QUANTILES) + 2)]


def _ordered(column: pd.Series, sample: np.ndarray | None) -> list[Any]:
    values, timed = column.to_numpy(), column.dtype.kind == "M"
    finite = np.isfinite(values)
    infinite = 0 if timed else np.count_nonzero(np.isinf(values))
    known = values if finite.all() else values[finite]
    seen = known if sample is None else values[sample[finite[sample]]]
    ordered = np.sort(seen.view(np.int64)).view(seen.dtype) if timed else np.sort(seen)
    starts = np.flatnonzero(np.append(len(ordered) > 0, ordered[1:] != ordered[:-1]))
    largest = np.diff(starts, append=len(ordered)).max(initial=0) / len(values if sample is None else sample)
    spread: list[Any] = [known.min(), *[None] * len(_QUANTILES), known.max()] if len(known) else [None] * 7
    if len(ordered):
        spread[1:-1] = ordered[np.rint(np.multiply(_QUANTILES, len(ordered) - 1)).astype(int)]
    if timed:
        days = [Cell(moment(time)[:10], numeric=True) for time in spread]
        spread = [days[0], "", "", days[3], "", "", days[-1]]
    distinct = Cell(("" if sample is None else "≥ ") + number(len(starts)), numeric=True)
    return [
        "time" if timed else "number",
        distinct,
        percent(infinite / len(values)),
        percent(largest),
        *spread,
    ]


def _bands(rows_missing: np.ndarray) -> dict[str, int]:
    """Counts of rows by how many values they lack, in bands that widen."""
    bands = {}
    for low, end in zip(_ROW_BANDS, (*_ROW_BANDS[1:], len(rows_missing)), strict=True):
        high = min(end, len(rows_missing)) - 1
        if count := int(rows_missing[low:end].sum()):
            bands["none" if not low else str(low) if low == high else f"{low} to {high}"] = count
    return bands


def _shares(heading: str, counts: dict[str, int], rows: int) -> Table:
    most = max(counts.values(), default=0)
    shares = ([name, count, barred(percent(count / rows), count, most)] for name, count in counts.items())
    return Table.of([heading, "Rows", "Share of rows"], shares)
