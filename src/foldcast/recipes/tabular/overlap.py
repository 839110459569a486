"""Counts a row once where a table's files overlap, although it has no key to merge on."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa

from foldcast.reading.cells import texts
from foldcast.reading.layout import BOOKKEEPING, FILE, ROW, Table
from foldcast.recipes.tabular import columns

_CHANCE_REPEATS = 0.01


def in_last_file(frame: pd.DataFrame, content: pd.DataFrame) -> np.ndarray:
    """Which rows are in the last of the files that hold their `content`. Files may overlap."""
    if frame[FILE].nunique() < 2:
        return np.ones(len(frame), dtype=bool)
    file = frame[FILE].cat.codes
    return (
        file == file.groupby(pd.util.hash_pandas_object(content, index=False)).transform("last")
    ).to_numpy()


def without_overlap(table: Table, target: str) -> Table:
    """Drop rows that a later file repeats, or a row's twin would train the model that scores it.

    Where rows are alike within the files too, a repeat may be chance, and only a whole file counts as one.
    """
    frame = table.frame
    content = frame.drop(columns=[target, *BOOKKEEPING], errors="ignore")
    repeated = pd.Series(~in_last_file(frame, content))
    if not repeated.any():
        return table
    if content.assign(**{FILE: frame[FILE]}).duplicated().mean() > _CHANCE_REPEATS:
        repeated &= _starts_a_later_file(frame, content)
    note = f"{repeated.sum():,} rows came again in a later file, and counted once."
    return replace(table, frame=frame[~repeated].reset_index(drop=True), notes=(*table.notes, note))


def _starts_a_later_file(frame: pd.DataFrame, content: pd.DataFrame) -> np.ndarray:
    hashes, covered = pd.util.hash_pandas_object(content, index=False).to_numpy(), np.zeros(len(frame), bool)
    files = sorted(frame.groupby(FILE, observed=True).indices.values(), key=lambda rows: rows[0])
    for earlier, later in combinations(files, 2):
        covered[earlier] |= np.array_equal(hashes[earlier], hashes[later[: len(earlier)]])
    return covered


def with_id(table: Table, name: str) -> Table:
    """The ID as text, which is how prediction will read it, and no row twice."""
    frame = table.frame
    if columns.kind_of(frame[name]) == "number":
        written = texts(pa.chunked_array([frame[name].to_numpy()])).values
        frame = frame.assign(**{name: written.to_pandas()})
    frame = frame.rename(columns={name: columns.own_name(name)})
    repeats = frame.drop(columns=[FILE, ROW]).duplicated(keep="last")
    notes = [f"{name} is taken for the ID column (options.id)."]
    if repeats.any():
        notes.append(f"{repeats.sum():,} rows repeated another row exactly, and counted once.")
    return replace(table, frame=frame[~repeats].reset_index(drop=True), notes=(*table.notes, *notes))
