"""The record of every published prediction. Parts are added whole, and never changed.

A part's name holds its number and the newest clock in the ledger so far, so the recent end can be read
without opening the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from foldcast.files import atomic
from foldcast.rows import CLOCK, ID
from foldcast.store import Store
from foldcast.writing import write_table

VERSION, DATA_TIME, MADE_AT = "version", "data_time", "made_at"
TASK = "_task"
_PARTS_IN_A_FOLDER = 1_000
_ALWAYS = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Part:
    path: Path

    @property
    def number(self) -> int:
        return int(self.path.stem.partition("_")[0])

    @property
    def newest_clock(self) -> int:
        return int(self.path.stem.partition("_")[2])


def parts(store: Store, since: int | None = None) -> Iterator[Part]:
    """Newest first; with `since`, only as far back as they can hold rows from that clock on."""
    for folder in sorted(store.folder.glob("ledger/[0-9]*"), reverse=True):
        for part in map(Part, sorted(folder.glob("[0-9]*.parquet"), reverse=True)):
            if since is not None and part.newest_clock < since:
                return
            yield part


def append(store: Store, rows: pd.DataFrame) -> Part:
    """The caller holds the predict lock."""
    number, newest = 1, int(rows[CLOCK].max()) if CLOCK in rows else 0
    if last := next(parts(store), None):
        number, newest = last.number + 1, max(newest, last.newest_clock)
    folder = store.folder / "ledger" / f"{number // _PARTS_IN_A_FOLDER:06d}"
    return Part(write_table(rows, folder / f"{number:09d}_{newest}.parquet"))


def read_ledger(store: Store, since: int | None = None) -> pd.DataFrame:
    """All its rows, oldest first; with `since`, those from that clock on."""
    frames = [pd.read_parquet(part.path) for part in parts(store, since)]
    rows = pd.concat(frames[::-1], ignore_index=True) if frames else pd.DataFrame()
    return rows if since is None or CLOCK not in rows else rows[rows[CLOCK] >= since]


def known_ids(store: Store, since: int | None) -> np.ndarray:
    """The IDs of at least its rows from that clock on. The caller holds the predict lock.

    A predict each minute makes thousands of parts, so what was read from them last time is kept in the cache.
    """
    first, path = _ALWAYS if since is None else since, store.folder / "cache" / "ledger.npz"
    last = next(parts(store), None)
    through, ids, clocks = 0, [np.empty(0, np.uint64)], [np.empty(0, np.int64)]
    if last and path.exists():
        with np.load(path) as kept:
            if kept["first"] <= first and kept["through"] <= last.number:
                through, ids, clocks = int(kept["through"]), [kept["ids"]], [kept["clocks"]]
    for part in takewhile(lambda part: part.number > through, parts(store, since)):
        rows = pd.read_parquet(part.path)
        ids.append(rows[ID].to_numpy())
        clocks.append(rows[CLOCK].to_numpy() if CLOCK in rows else np.zeros(len(rows), np.int64))
    clock = np.concatenate(clocks)
    recent = np.concatenate(ids)[clock >= first]
    with atomic(path) as partial:
        np.savez(
            partial, first=first, through=last.number if last else 0, ids=recent, clocks=clock[clock >= first]
        )
    return recent
