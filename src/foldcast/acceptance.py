"""Remembers the last accepted data, so that one corrupt day cannot hide in years of good ones."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldcast.fingerprint import fingerprint
from foldcast.recipes.base import Recipe
from foldcast.rows import row_ids
from foldcast.store import Store

_NOTE = "accepted"


@dataclass(frozen=True)
class Intake:
    rows: int
    bad: int
    new_rows: int
    new_bad: int
    """Bad rows that were not bad before: new ones, and old ones that were rewritten."""
    bad_ids: list[str]
    last: int | None
    """The clock of the newest good row."""
    basis: str
    """What made a row bad. When that changes, old and new counts cannot be compared."""
    sources: list[str]
    """Fingerprints of the job's `data`. Counts are compared while any of them stays."""


def intake(recipe: Recipe, frame: pd.DataFrame, bad: np.ndarray, compare: bool) -> Intake:
    job, clock = recipe.job, recipe.clock(frame)
    ids = [f"{value:x}" for value in row_ids(recipe, frame[bad])]
    last = int(clock[~bad].max()) if clock is not None and not bad.all() else None
    keys = recipe.layout.key or sorted(frame)
    basis = fingerprint(job.recipe, job.columns, job.reading, job.validation.expectations, keys)
    sources = [fingerprint(source) for source in job.data or [""]]
    before = Store(job.name).recall(_NOTE) if compare else None
    new_rows, new_bad = len(frame), len(ids)
    if before and before["basis"] == basis and set(sources) & set(before["sources"]):
        new_bad = (Counter(ids) - Counter(before["bad_ids"])).total()
        # A feed that keeps a rolling window does not grow, so new rows are also counted by their time.
        later = 0 if clock is None or before["last"] is None else int(np.sum(clock > before["last"]))
        new_rows = max(len(frame) - before["rows"], later, new_bad)
    return Intake(len(frame), len(ids), new_rows, new_bad, ids, last, basis, sources)


def accept(recipe: Recipe, counts: Intake) -> None:
    Store(recipe.job.name).remember(_NOTE, counts)
