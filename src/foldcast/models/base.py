"""The one protocol that every model follows. Models see bare arrays, so no column name can upset them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from foldcast.job import Params

DEFAULTS = Params(
    rounds=100,
    learning_rate=0.1,
    depth=6,
    leaf_rows=20,
    row_share=1.0,
    column_share=1.0,
    l1=0.0,
    l2=1.0,
    bins=255,
    patience=0,
)


@dataclass(frozen=True)
class Sample:
    x: np.ndarray
    y: np.ndarray
    """Values, or the positions of classes."""
    weight: np.ndarray

    def take(self, rows: np.ndarray) -> Sample:
        return Sample(self.x[rows], self.y[rows], self.weight[rows])


@dataclass(frozen=True)
class Setup:
    """All that decides a fit, apart from its rows."""

    classes: int
    """0 for a value."""
    params: dict[str, Any]
    """The shared parameters, every one filled in."""
    native: dict[str, Any] = field(default_factory=dict)
    categories: tuple[int, ...] = ()
    """Columns of category codes, for a library that handles them itself."""
    seed: int = 0
    device: str = "cpu"


class Model(Protocol):
    suffix: ClassVar[str]
    """The ending of the library's native file."""
    library: ClassVar[str]
    """The distribution whose version a fit depends on."""
    cost: ClassVar[float]
    """Rough time for a round, so that the longest fits start first."""

    @classmethod
    def fit(cls, train: Sample, setup: Setup, threads: int, watch: Sample | None = None) -> Self:
        """With `watch`, stop when its loss has not improved for `patience` rounds, and keep the best."""

    @classmethod
    def load(cls, path: Path) -> Self: ...

    def save(self, path: Path) -> None: ...

    @property
    def rounds(self) -> int: ...

    def predict(self, x: np.ndarray, threads: int) -> np.ndarray:
        """(rows, 1) values, or (rows, classes) probabilities."""

    def importance(self) -> np.ndarray:
        """The library's own measure for each feature, on any scale."""

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """(rows, features) SHAP values on the raw scale, without the bias; of the last class, for classes."""


def resolve(*layers: Params) -> dict[str, Any]:
    """Every shared parameter, with later layers winning. `leaves` follows `depth` unless stated with it."""
    params: dict[str, Any] = {}
    for layer in (DEFAULTS, *layers):
        stated = layer.model_dump(exclude_none=True)
        params |= ({"leaves": 2 ** stated["depth"]} if "depth" in stated else {}) | stated
    return params


def suited[AnyModel: Model](model: AnyModel, train: Sample, setup: Setup, threads: int) -> AnyModel:
    """The model, unless a native objective made it forecast another kind of thing than the target is."""
    if setup.native and model.predict(train.x[:1], threads).shape[1] != (setup.classes or 1):
        wanted = f"the probabilities of {setup.classes} classes" if setup.classes else "a value"
        raise ValueError(f"its objective does not give {wanted}")
    return model


def last_output(shap: np.ndarray, features: int) -> np.ndarray:
    """A library's SHAP values, which end with the bias for each output, in the protocol's shape."""
    return shap.reshape(len(shap), -1, features + 1)[:, -1, :-1]


def as_columns(output: np.ndarray, binary: bool) -> np.ndarray:
    """A library's output in the protocol's shape."""
    return np.column_stack([1 - output, output]) if binary else output.reshape(len(output), -1)
