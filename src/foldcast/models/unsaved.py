"""What the models have in common that are compared but never served."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from foldcast.errors import StoreError
from foldcast.models.base import Sample


@dataclass(frozen=True)
class Unsaved:
    """Only the fit's forecasts are cached, as these models have no stable format but pickle."""

    suffix: ClassVar[str] = ".unsaved"
    cost: ClassVar[float] = 2.0

    features: int

    @classmethod
    def load(cls, path: Path) -> Self:
        raise StoreError(f"{path}: this model was only compared, and was not kept. Run the comparison again.")

    def save(self, path: Path) -> None:
        path.touch()

    @property
    def rounds(self) -> int:
        return 0

    def importance(self) -> np.ndarray:
        return np.zeros(self.features)


def at_most(sample: Sample, rows: int, seed: int) -> Sample:
    """A random part of the sample in which every label of a class still occurs."""
    if len(sample.y) <= rows:
        return sample
    chosen = np.random.default_rng(seed).choice(len(sample.y), rows, replace=False)
    labels, first = np.unique(sample.y, return_index=True)
    return sample.take(np.union1d(chosen, first if len(labels) < rows // 10 else first[:0]))
