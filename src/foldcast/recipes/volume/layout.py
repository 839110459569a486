"""The columns of a product's morning, and of the file that holds its label."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from foldcast.errors import FoldcastError
from foldcast.job import Job
from foldcast.reading import peek
from foldcast.reading.formats import is_data
from foldcast.reading.layout import Column, Layout
from foldcast.reading.naming import plain
from foldcast.recipes.days import DATE_COLUMN

ID, PRODUCT, TARGET = "ID", "product_id", "TARGET"
ID_COLUMN = Column(ID, "text", echo=True)
TARGET_COLUMN = Column(TARGET, required=False)
FEWEST_SLOTS = 3

SLOTS = {
    f"{hour:02d}:{minute:02d}:00": (
        f"{hour:02d}:{minute:02d}",
        f"{hour}:{minute:02d}:00",
        f"{hour}:{minute:02d}",
    )
    for hour in range(24)
    for minute in range(60)
}
"""Every name that a slot may have, with its other spellings."""


def mornings(slots: Iterable[str] | None = None) -> Layout:
    """The layout that needs just these slots; without any, the one that finds a file's own."""
    return Layout(
        columns=(
            ID_COLUMN,
            DATE_COLUMN,
            Column(PRODUCT, "text", synonyms=("product", "pid", "symbol", "ticker"), echo=True),
            *(Column(name, required=bool(slots), synonyms=SLOTS[name]) for name in slots or SLOTS),
            TARGET_COLUMN,
        ),
        key=(ID,),
    )


def slots_of(frame: pd.DataFrame) -> list[str]:
    return sorted(name for name in frame.columns if name in SLOTS)


def suggest(sample: pd.DataFrame, path: Path) -> dict[str, Any] | None:
    """The job's further settings, if the sample has a column for each of several times of day."""
    spellings = {spelling for name, others in SLOTS.items() for spelling in (name, *others)}
    if len(spellings.intersection(sample.columns)) < FEWEST_SLOTS:
        return None
    if plain(TARGET) in map(plain, sample.columns) or not path.parent.is_dir():
        return {}
    files = [file for file in sorted(path.parent.iterdir()) if is_data(file.name) and file.is_file()]
    ids = next((sample[name] for name in sample if plain(name) == plain(ID)), pd.Series())
    return next(({"labels": str(file)} for file in files if _labels(file, ids)), {})


def _labels(file: Path, ids: pd.Series) -> bool:
    """Whether the file holds only IDs and targets, and some of these IDs."""
    job = Job(name="init", recipe="volume", data=[str(file)])
    try:
        head = peek(file, Layout((ID_COLUMN, TARGET_COLUMN)), job).rename(columns=plain)
    except FoldcastError:
        return False
    return sorted(head) == [plain(ID), plain(TARGET)] and bool(head[plain(ID)].isin(ids).any())
