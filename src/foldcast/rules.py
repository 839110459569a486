"""What makes a single row bad.

A recipe states each rule once. The gate turns it into a Great Expectations expectation; prediction, which
must start quickly, evaluates it directly. A missing value breaks only `Present`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True)
class Rule:
    text: str
    """What is expected, in plain words."""
    column: str
    blames: tuple[str, ...] = field(default=(), kw_only=True)
    """For a rule on a measure: the columns whose values cannot be trusted when it is broken."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def broken(self, frame: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError


@dataclass(frozen=True)
class Present(Rule):
    def broken(self, frame: pd.DataFrame) -> np.ndarray:
        return frame[self.column].isna().to_numpy()


@dataclass(frozen=True)
class Within(Rule):
    """Finite, and between the bounds."""

    low: float = -LARGEST
    high: float = LARGEST
    strict: bool = False
    """Whether the low bound itself is excluded."""

    def broken(self, frame: pd.DataFrame) -> np.ndarray:
        values = frame[self.column].to_numpy()
        return (values <= self.low if self.strict else values < self.low) | (values > self.high)


@dataclass(frozen=True)
class AtLeast(Rule):
    other: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, self.other)

    def broken(self, frame: pd.DataFrame) -> np.ndarray:
        return frame[self.column].to_numpy() < frame[self.other].to_numpy()


@dataclass(frozen=True)
class OneOf(Rule):
    allowed: tuple[float, ...]

    def broken(self, frame: pd.DataFrame) -> np.ndarray:
        values = frame[self.column]
        return (values.notna() & ~values.isin(self.allowed)).to_numpy()


def finite(columns: Iterable[str]) -> list[Rule]:
    return [Within(f"{column} is finite", column) for column in columns]


def present(columns: Iterable[str]) -> list[Rule]:
    return [Present(f"{column} has a value", column) for column in columns]


def applicable(rules: Iterable[Rule], frame: pd.DataFrame) -> list[Rule]:
    """Leave out rules on optional columns that the frame lacks."""
    return [rule for rule in rules if all(column in frame for column in rule.columns)]
