"""The record of every published prediction. Parts are added whole, and never changed.

A part's name holds its number and the newest clock in the ledger so far, so the recent end can be read
without opening the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from foldcast.store import Store
from foldcast.writing import write_table

VERSION, DATA_TIME, MADE_AT = "version", "data_time", "made_at"
_PARTS_IN_A_FOLDER = 1_000


@dataclass(frozen=True)
class Part:
    path: Path

    @property
    def number(self) -> int:
        return int(self.path.stem.partition("_")[0])

    @property
    def newest_clock(self) -> int:
        return int(self.path.stem.partition("_")[2])


def parts(store: Store) -> Iterator[Part]:
    """Newest first."""
    for folder in sorted(store.folder.glob("ledger/[0-9]*"), reverse=True):
        yield from map(Part, sorted(folder.glob("[0-9]*.parquet"), reverse=True))


def append(store: Store, rows: pd.DataFrame, newest_clock: int) -> Part:
    """The caller holds the predict lock."""
    last = next(parts(store), None)
    number, newest_clock = (
        (last.number + 1, max(newest_clock, last.newest_clock)) if last else (1, newest_clock)
    )
    path = (
        store.folder
        / "ledger"
        / f"{number // _PARTS_IN_A_FOLDER:06d}"
        / f"{number:09d}_{newest_clock}.parquet"
    )
    return Part(write_table(rows, path))


def read_ledger(store: Store, since: int | None = None, columns: list[str] | None = None) -> pd.DataFrame:
    """All its rows, oldest first; with `since`, at least those from that clock on."""
    frames = []
    for part in parts(store):
        if since is not None and part.newest_clock < since:
            break
        frames.append(pd.read_parquet(part.path, columns=columns))
    return pd.concat(frames[::-1], ignore_index=True) if frames else pd.DataFrame(columns=columns)
