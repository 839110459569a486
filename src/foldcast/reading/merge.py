"""Joins the files' rows into one frame, and settles rows that appear more than once."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from foldcast.cores import MANY_ROWS, side_by_side
from foldcast.reading.layout import BOOKKEEPING, FILE, ROW, Kind, Layout


def disputed_kinds(tables: Sequence[pa.Table]) -> dict[str, Kind]:
    """Auto columns that files typed differently, each with the kind that it has in most cells."""
    if all(table.schema.equals(tables[0].schema) for table in tables):
        return {}
    votes: dict[str, Counter[Kind]] = {}
    for table in tables:
        for name, column in zip(table.column_names, table.columns, strict=True):
            kind: Kind = (
                "number"
                if column.type == pa.float64()
                else "time"
                if pa.types.is_timestamp(column.type)
                else "text"
            )
            votes.setdefault(name, Counter())[kind] += len(column) - column.null_count
    return {
        name: "text" if kinds["text"] > 0.01 * kinds.total() else kinds.most_common(1)[0][0]
        for name, kinds in votes.items()
        if len(kinds) > 1
    }


def to_frame(tables: list[pa.Table], layout: Layout, cores: int | None) -> pd.DataFrame:
    """Empties `tables`, so that each column's memory is freed as soon as it is copied."""
    joined = pa.concat_tables(tables, promote_options="default")
    tables.clear()
    columns = dict(zip(joined.column_names, joined.columns, strict=True))
    cores = cores if len(joined) >= MANY_ROWS else 1
    del joined
    listed = [column.name for column in layout.columns if column.name in columns]
    order = dict.fromkeys([*listed, *(name for name in columns if name not in BOOKKEEPING), *BOOKKEEPING])

    def moved(name: str) -> np.ndarray | pd.Categorical:
        values = _values(columns.pop(name), sort=name != FILE)
        if len(values) > 10**7:
            pa.default_memory_pool().release_unused()
        return values

    return pd.DataFrame(dict(zip(order, side_by_side(moved, order, cores), strict=True)), copy=False)


def _values(column: pa.ChunkedArray, sort: bool) -> np.ndarray | pd.Categorical:
    if not pa.types.is_dictionary(column.type):
        return np.concatenate(
            [chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks] or [column.to_numpy()]
        )
    encoded = column.combine_chunks()
    codes = encoded.indices.fill_null(-1).to_numpy()
    levels = pd.Index(encoded.dictionary.to_pandas(), dtype="str")
    present = np.zeros(len(levels) + 1, bool)
    present[codes] = True
    kept = np.flatnonzero(present[:-1])
    kept = kept[levels[kept].argsort()] if sort else kept
    recoded = np.full(len(levels) + 1, -1, np.int32)
    recoded[kept] = np.arange(len(kept))
    return pd.Categorical.from_codes(recoded[codes], levels[kept], validate=False)


def merge(frame: pd.DataFrame, key: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """Identical rows collapse, and a later file replaces an earlier one's. A file's own conflicts stay."""
    if not key or not set(key) <= set(frame.columns):
        return frame, []
    identity = key_numbers(frame, key)
    ordered = np.sort(identity)
    doubled = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    if not len(doubled):
        return frame, []
    at = np.flatnonzero(pd.Series(identity, copy=False).isin(doubled))
    shared = frame.iloc[at]
    # Adding zero makes -0.0 hash as 0.0 does.
    values = {name: column + 0 if column.dtype == float else column for name, column in shared.items()}
    content = pd.util.hash_pandas_object(pd.DataFrame(values).drop(columns=[FILE, ROW]), index=False)
    rows = pd.DataFrame({"key": identity[at], "file": shared[FILE].cat.codes, "content": content})
    repeats = rows.duplicated(["key", "content"], keep="last")
    replaced = ~repeats & (rows["file"] < rows.groupby("key")["file"].transform("max"))
    notes = []
    if repeats.any():
        notes.append(f"{_rows(repeats.sum())} repeated another row exactly, and counted once.")
    if replaced.any():
        old = rows.index[replaced][0]
        new = rows.index[rows["key"] == rows["key"][old]][-1]
        notes.append(f"{_rows(replaced.sum())} gave way to a later file's. {_example(frame, old, new, key)}")
    keep = np.ones(len(frame), bool)
    keep[at[repeats | replaced]] = False
    # Column by column, so that memory never holds two whole frames.
    return pd.DataFrame({name: frame.pop(name).array[keep] for name in list(frame)}, copy=False), notes


def key_numbers(frame: pd.DataFrame, key: Sequence[str]) -> np.ndarray:
    """One integer for each distinct key. A row that lacks part of its key gets a negative one of its own."""
    identity, span = np.zeros(len(frame), np.int64), 1
    missing = np.zeros(len(frame), bool)
    for name in key:
        column = frame[name]
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        codes, levels = (
            (column.cat.codes.to_numpy(), column.cat.categories) if categorical else column.factorize()
        )
        if span * len(levels) >= 2**63:
            identity, span = pd.factorize(identity)[0], len(frame)
        identity *= len(levels)
        identity += codes
        span *= len(levels)
        missing |= codes < 0
    identity[missing] = -1 - np.flatnonzero(missing)
    return identity


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def _example(frame: pd.DataFrame, old_at: int, new_at: int, key: Sequence[str]) -> str:
    old, new = frame.iloc[old_at], frame.iloc[new_at]
    name = next(name for name in frame if name not in (FILE, ROW) and str(old[name]) != str(new[name]))
    where = ", ".join(f"{part} {old[part]}" for part in key)
    return f"At {where}, {name} is {old[name]} in {old[FILE]} and {new[name]} in {new[FILE]}, which was kept."
