"""A run's own copy of its data, so that tasks pass a path and a changing feed cannot reach them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from foldcast.reading.layout import Table


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    rows_read: int
    fingerprint: str
    notes: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, folder: Path) -> Self:
        folder.mkdir(parents=True, exist_ok=True)
        write_frame(table.frame, folder / "data.arrow")
        return cls(folder, table.rows_read, table.fingerprint, table.notes)

    def frame(self) -> pd.DataFrame:
        """The rows as read."""
        return map_frame(self.folder / "data.arrow")

    def mark(self, bad: np.ndarray, cells: dict[str, np.ndarray]) -> None:
        """Record the positions of quarantined rows and, by column, of the cells that cannot be trusted."""
        rows = np.concatenate([bad, *cells.values()])
        columns = np.repeat(["", *cells], [len(bad), *map(len, cells.values())])
        write_frame(pd.DataFrame({"row": rows, "column": columns}), self.folder / "faults.arrow")

    def screened(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows with untrusted cells made missing, and which rows are good."""
        frame = self.frame()
        for column, rows in self._faults().groupby("column")["row"]:
            if column:
                frame[column] = frame[column].mask(_marked(rows, len(frame)))
        return frame, self.good(len(frame))

    def good(self, count: int) -> np.ndarray:
        """Which of the frame's `count` rows are not in quarantine."""
        return ~_marked(self._faults()["row"], count)

    def _faults(self) -> pd.DataFrame:
        return map_frame(self.folder / "faults.arrow")


def _marked(positions: pd.Series, count: int) -> np.ndarray:
    marks = np.zeros(count, dtype=bool)
    marks[positions] = True
    return marks


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    # NaN stays a number, not a null, so that a column can be mapped back without a copy.
    columns = {name: pa.array(c.to_numpy() if c.dtype.kind == "f" else c) for name, c in frame.items()}
    table = pa.table(columns)
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def map_frame(path: Path) -> pd.DataFrame:
    """Number columns are read-only views of the file."""
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all().to_pandas(split_blocks=True)
