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
_BEYOND_CHANCE = 1 / 3
"""Of the cells that would differ between unrelated rows, more than this share agree between copies."""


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
    shared = content.notna().groupby(frame[FILE], observed=True).any().all()
    content = content.loc[:, shared] if shared.any() else content
    repeated = pd.Series(~in_last_file(frame, content))
    if target in frame and repeated.any():  # a copy without a label takes none away
        labelled = frame[target].notna()
        repeated[labelled] = ~in_last_file(frame[labelled], content[labelled])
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


def without_older_copies(table: Table, name: str, target: str, clock: str | None) -> Table:
    """Drop rows whose ID comes again in a later file with mostly the same cells, and at the same `clock`.

    IDs may also start again in each file, so the two files must agree beyond chance. Where they differ in
    both labels and features, they observe the same things anew.
    """
    frame = table.frame
    if name not in frame or frame[FILE].nunique() < 2:
        return table
    keys = [frame[own] for own in (name, clock) if own]
    firsts = pd.Series(np.arange(len(frame))).mask(pd.concat([*keys, frame[FILE]], axis=1).duplicated())
    later = firsts.groupby(keys, observed=True).shift(-1).groupby(keys, observed=True).bfill().dropna()
    old, new = later.index.to_numpy(), later.to_numpy(np.intp)
    if not len(old):
        return table
    pairs = frame[FILE].cat.codes.to_numpy(np.int64)
    pairs = pairs[old] * len(frame[FILE].cat.categories) + pairs[new]

    def are_alike(counts: np.ndarray) -> np.ndarray:
        known, same, chance = pd.DataFrame(counts.T).groupby(pairs).transform("sum").to_numpy().T
        return same - chance >= _BEYOND_CHANCE * (known - chance)

    features = np.zeros((3, len(old)))
    for _, column in frame.drop(columns=[name, target, *BOOKKEEPING], errors="ignore").items():
        features += _agreement(column, old, new)
    label = frame.get(target, pd.Series(np.nan, frame.index))
    labels = _agreement(label, old, new)
    known, same, _ = cells = features + labels
    copies = (2 * same > known) & are_alike(cells) & (are_alike(labels) | (features[0] == features[1]))
    copies &= label.isna().to_numpy()[old] | label.notna().to_numpy()[new]
    if not copies.any():
        return table
    note = f"{copies.sum():,} rows gave way to a later file's, with the same {name} and mostly equal cells."
    return replace(table, frame=frame.drop(old[copies]).reset_index(drop=True), notes=(*table.notes, note))


def _agreement(column: pd.Series, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """(3, pairs of rows): whether both have a value, whether it is the same, and the chance of that."""
    codes = column.factorize()[0]
    known = (codes[old] >= 0) & (codes[new] >= 0)
    chance = np.sum((np.bincount(codes[codes >= 0]) / max(1, column.count())) ** 2)
    return np.array([known, known & (codes[old] == codes[new]), known * chance])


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
