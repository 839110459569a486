from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from foldcast.files import read_json, to_json
from foldcast.models.base import Sample, Setup


@dataclass(frozen=True)
class Naive:
    """The mean, or the classes' shares: the baseline. It stands in where a fold has nothing to learn."""

    suffix: ClassVar = ".json"
    library: ClassVar = "numpy"
    cost: ClassVar = 0.0

    constant: np.ndarray
    features: int

    @classmethod
    def fit(cls, train: Sample, setup: Setup, threads: int, watch: Sample | None = None) -> Self:
        return cls(constant_forecast(train.y, train.weight, setup.classes), train.x.shape[1])

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = read_json(path)
        return cls(np.array(stored["constant"]), stored["features"])

    def save(self, path: Path) -> None:
        path.write_text(to_json(self), encoding="utf-8")

    @property
    def rounds(self) -> int:
        return 0

    def predict(self, x: np.ndarray, threads: int) -> np.ndarray:
        return np.tile(self.constant, (len(x), 1))

    def importance(self) -> np.ndarray:
        return np.zeros(self.features)

    def contributions(self, x: np.ndarray) -> np.ndarray:
        return np.zeros(x.shape)


def constant_forecast(y: np.ndarray, weight: np.ndarray | None, classes: int) -> np.ndarray:
    """Half a row is added to each class, so that one which is absent is unlikely but not impossible."""
    if not classes:
        return np.array([np.average(y, weights=weight)])
    counts = np.bincount(y.astype(np.intp), weight, classes) + 0.5
    return counts / counts.sum()
