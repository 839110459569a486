"""Reads a job's rows, and tells them apart."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from foldcast.cores import MANY_ROWS, side_by_side
from foldcast.errors import JobError
from foldcast.reading import read_table
from foldcast.reading.layout import BOOKKEEPING, FILE, ROW, UNREADABLE, WRONG_KIND, Table
from foldcast.reading.naming import plain
from foldcast.recipes.base import Recipe
from foldcast.rules import applicable
from foldcast.store import Store

ID, CLOCK, WEIGHT = "_id", "_clock", "_weight"
PLACE = ["in_file", "at_row"]


def read_job_rows(recipe: Recipe, since: int | None = None, labelled: bool = True) -> Table:
    """The job's own data, or with `since` at least the rows from that clock on."""
    job, store = recipe.job, Store(recipe.job.name)
    start = None if since is None else recipe.as_written(since)
    _check_columns(recipe)
    layout = recipe.layout if labelled else recipe.input_layout
    table = read_table(job.data or [str(store.downloads)], layout, job, cache=store.read_cache, since=start)
    return recipe.complete(table) if labelled else table


def _check_columns(recipe: Recipe) -> None:
    known = [column.name for column in recipe.layout.columns] + list(recipe.side_columns)
    unknown = [name for name in recipe.job.columns if plain(name) not in map(plain, known)]
    if unknown and not recipe.layout.others:
        raise JobError(
            f"{recipe.job.source}: columns has {unknown[0]!r}, which the recipe lacks. Put the recipe's "
            f"name on the left and your file's on the right. The recipe's are {', '.join(known)}."
        )


def until_cut_off(recipe: Recipe, table: Table) -> Table:
    """Drop the rows after the job's `train_until`."""
    if recipe.job.train_until is None:
        return table
    last, clock = recipe.cut_off(recipe.job.train_until), recipe.clock(table.frame)
    assert clock is not None, "cut_off refuses rows without a time"
    note = f"{np.sum(clock > last):,} rows after train_until ({recipe.describe_clock(last)}) are left out."
    return replace(table, frame=table.frame[clock <= last].reset_index(drop=True), notes=(*table.notes, note))


def bad_rows(recipe: Recipe, frame: pd.DataFrame) -> np.ndarray:
    """Rows that break one of the recipe's rules, or hold a cell that could not be read."""
    measured, bad = frame.assign(**recipe.measures(frame)), unreadable_rows(recipe, frame)
    for rule in applicable(recipe.rules(frame), measured):
        bad |= rule.broken(measured)
    return bad


def unreadable_rows(recipe: Recipe, frame: pd.DataFrame) -> np.ndarray:
    """A label counts only if the frame still has its column."""
    bad = frame[UNREADABLE].notna().to_numpy(copy=True)
    if bad.any():
        dropped = tuple(WRONG_KIND.format(name) for name in recipe.label_columns if name not in frame)
        bad &= ~frame[UNREADABLE].str.startswith(dropped, na=False).to_numpy(bool)
    return bad


def without_labels(recipe: Recipe, frame: pd.DataFrame) -> pd.DataFrame:
    hidden = [name for name in (*recipe.label_columns, *BOOKKEEPING) if name in frame]
    return frame.drop(columns=hidden) if hidden else frame


def row_ids(recipe: Recipe, frame: pd.DataFrame) -> np.ndarray:
    """A hash that recognises a row in another file: of its key or ID, or else of its known columns."""
    if key := list(recipe.layout.key) or [name for name in frame if name == recipe.id_column]:
        return pd.util.hash_pandas_object(frame[key], index=False).to_numpy()
    return _hashed(recipe, frame, {column.name for column in recipe.layout.columns})


def ledger_ids(recipe: Recipe, frame: pd.DataFrame) -> np.ndarray:
    """`row_ids`; but an ID that is no key may be used again for another row, so there the content counts."""
    reusable = recipe.id_column and not recipe.layout.key
    return content_ids(recipe, frame) if reusable else row_ids(recipe, frame)


def content_ids(recipe: Recipe, frame: pd.DataFrame) -> np.ndarray:
    """A hash of what a row to predict must hold, so that a reused ID alone makes no row look familiar."""
    return _hashed(recipe, frame, {c.name for c in recipe.input_layout.columns if c.required or c.echo})


def _hashed(recipe: Recipe, frame: pd.DataFrame, names: set[str]) -> np.ndarray:
    """Rows that are alike are told apart by their turn."""
    columns = [name for name in without_labels(recipe, frame) if name in names or recipe.layout.others]
    hashes = pd.util.hash_pandas_object(frame[sorted(columns)], index=False)
    return hashes.to_numpy() + hashes.groupby(hashes).cumcount().to_numpy(np.uint64)


def key_order(recipe: Recipe, frame: pd.DataFrame) -> np.ndarray:
    """Positions that sort by clock, then by key, so that a result cannot depend on the order of a file."""
    keys = [_sortable(frame[name]) for name in reversed(recipe.layout.key) if name != recipe.time_column]
    if (clock := recipe.clock(frame)) is not None:
        keys.append(clock)
    return np.lexsort(keys) if keys else np.arange(len(frame))


def repeats(recipe: Recipe, ordered: pd.DataFrame) -> np.ndarray:
    """Which rows, of a frame in key order, have the key of the row before."""
    same = np.full(len(ordered), bool(recipe.layout.key))
    same[:1] = False
    for name in recipe.layout.key:
        values = _sortable(ordered[name])
        same[1:] &= values[1:] == values[:-1]
    return same


def in_key_order(recipe: Recipe, frame: pd.DataFrame, kept: np.ndarray | None = None) -> pd.DataFrame:
    """All the rows, or those where `kept` is true."""
    order = key_order(recipe, frame)
    return take(frame, order if kept is None else order[kept[order]], recipe.job.cores)


def take(frame: pd.DataFrame, positions: np.ndarray, cores: int | None = 1) -> pd.DataFrame:
    """Those rows under a fresh index, without a copy where they are all the rows in order."""
    if len(positions) == len(frame) and np.all(positions[1:] > positions[:-1]):
        return frame.reset_index(drop=True)
    if len(positions) < MANY_ROWS:
        return frame.take(positions).reset_index(drop=True)
    columns = side_by_side(lambda name: frame[name].array.take(positions), frame, cores)
    return pd.DataFrame(dict(zip(frame, columns, strict=True)), copy=False)


def naming_columns(recipe: Recipe) -> list[str]:
    names = (
        recipe.id_column,
        *recipe.layout.key,
        recipe.time_column,
        recipe.series_column,
        recipe.group_column,
    )
    return list(dict.fromkeys(name for name in names if name))


def naming(recipe: Recipe, frame: pd.DataFrame) -> pd.DataFrame:
    """The columns that tell a reader which row is which; without a key or an ID, its file and row number."""
    named = frame[[name for name in naming_columns(recipe) if name in frame]]
    if recipe.layout.key or recipe.id_column in frame or FILE not in frame:
        return named
    return pd.concat([frame[[FILE, ROW]].set_axis(PLACE, axis="columns"), named], axis="columns")


def describe_rows(recipe: Recipe, frame: pd.DataFrame) -> pd.DataFrame:
    """The columns that name each row, with its ID, its WEIGHT and, where there is time, its CLOCK."""
    added: dict[str, Any] = {ID: row_ids(recipe, frame), WEIGHT: recipe.weights(frame)}
    if (clock := recipe.clock(frame)) is not None:
        added[CLOCK] = clock
    return naming(recipe, frame).assign(**added).reset_index(drop=True)


def places(recipe: Recipe, rows: pd.DataFrame) -> np.ndarray:
    """An order in which rows that depend on each other are neighbours: time, else group, else chance."""
    if CLOCK in rows:
        return rows[CLOCK].to_numpy()
    if recipe.group_column:
        return pd.util.hash_pandas_object(rows[recipe.group_column], index=False).to_numpy()
    return rows[ID].to_numpy()


def _sortable(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.array.codes, column.array.categories
        if levels.is_monotonic_increasing:
            return codes
        return np.append(levels.argsort().argsort(), -1).astype(codes.dtype)[codes]
    return column.to_numpy()
