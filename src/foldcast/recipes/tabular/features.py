"""A table's columns as numbers. None of them depends on a label, or on another row."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldcast.reading.sheet import cell_text
from foldcast.recipes.base import DAY

DATE_PARTS = ("days", "month", "day of month", "weekday", "hour")


@dataclass(frozen=True)
class Levels:
    """A category's known values. Codes keep their order, since neighbouring codes are often alike."""

    known: np.ndarray
    """Sorted: floats if every value is a distinct number, else text."""

    @classmethod
    def of(cls, texts: Iterable[str]) -> Levels:
        values = np.array(list(texts), dtype=object)
        numbers = _numbers(values)
        distinct = np.unique(numbers[np.isfinite(numbers)])
        return cls(distinct if len(distinct) == len(values) else np.sort(values))

    def codes(self, column: pd.Series) -> np.ndarray:
        """Odd for a known value, even for one that falls between known ones, and NaN where missing."""
        position, distinct = column.factorize()
        values = np.array([cell_text(value) for value in distinct.tolist()], dtype=object)
        if self.known.dtype != object:
            values = _numbers(values)
        codes = np.searchsorted(self.known, values, "left") + np.searchsorted(self.known, values, "right")
        return np.append(codes, np.nan)[position]


def in_natural_order(texts: Iterable[str]) -> list[str]:
    """Sorted, as numbers if they all are."""
    values = np.array(sorted(texts), dtype=object)
    numbers = _numbers(values)
    return list(values if np.isnan(numbers).any() else values[np.argsort(numbers, kind="stable")])


def date_names(name: str) -> list[str]:
    return [f"{name} ({part})" for part in DATE_PARTS]


def date_parts(column: pd.Series) -> list[np.ndarray]:
    """In the order of DATE_PARTS, in UTC. `days` counts from 1970."""
    time = pd.DatetimeIndex(pd.to_datetime(column, errors="coerce")).as_unit("us")
    clock = np.where(time.isna(), np.nan, time.asi8)
    calendar = (part.to_numpy(float) for part in (time.month, time.day, time.day_of_week))
    return [clock / DAY, *calendar, clock % DAY / DAY * 24]


def _numbers(texts: np.ndarray) -> np.ndarray:
    return np.asarray(pd.to_numeric(texts, errors="coerce"), dtype=float)
