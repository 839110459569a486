"""One model for each asset or product, behind the protocol of a single model."""

import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldcast.models import model_class
from foldcast.models.base import Model, Sample, Setup

SERIES = "series_code"
"""The feature that says which series a row belongs to. No model learns from it."""
_POOLED = "pooled"
_FEWEST_ROWS = 50


def series_codes(names: pd.Series) -> np.ndarray:
    """A number for each name that float32 holds exactly, and that needs no list of names to be kept."""
    codes = [zlib.crc32(name.encode()) % 2**24 for name in names.cat.categories]
    return np.array(codes, dtype=np.float32)[names.cat.codes]


@dataclass(frozen=True)
class PerSeries:
    """A series that was too short to learn from, or is new, gets a model of all series together."""

    column: int
    models: dict[str, Model]
    suffix = ".zip"

    @classmethod
    def fit(
        cls,
        train: Callable[[np.ndarray, Sample, Setup], Model | None],
        sample: Sample,
        setup: Setup,
        column: int,
    ) -> PerSeries:
        """`train` fits one model on the given rows, or returns None if they hold nothing to learn."""
        blind = replace(sample, x=_blind(sample.x, column))
        models = {_POOLED: train(np.arange(len(sample.y)), blind, setup)}
        for code, rows in _groups(sample.x, column).items():
            if len(rows) >= _FEWEST_ROWS:
                leaf_rows = max(5, setup.params["leaf_rows"] * len(rows) // len(sample.y))
                models[code] = train(
                    rows, blind, replace(setup, params=setup.params | {"leaf_rows": leaf_rows})
                )
        return cls(column, {code: model for code, model in models.items() if model})

    def save(self, path: Path) -> None:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder, zipfile.ZipFile(path, "w") as archive:
            archive.comment = str(self.column).encode()
            for code, model in self.models.items():
                model.save(Path(folder, code))
                archive.write(Path(folder, code), f"{code}{model.suffix}")

    @property
    def rounds(self) -> int:
        return self.models[_POOLED].rounds

    def predict(self, x: np.ndarray, threads: int) -> np.ndarray:
        return self._each(x, lambda model, own: model.predict(own, threads))

    def contributions(self, x: np.ndarray) -> np.ndarray:
        return self._each(x, lambda model, own: model.contributions(own))

    def importance(self) -> np.ndarray:
        return np.sum([model.importance() for model in self.models.values()], axis=0)

    def _each(self, x: np.ndarray, call: Callable[[Any, np.ndarray], np.ndarray]) -> np.ndarray:
        groups, blind = _groups(x, self.column), _blind(x, self.column)
        parts = [
            call(self.models.get(code, self.models[_POOLED]), blind[rows]) for code, rows in groups.items()
        ]
        return np.concatenate(parts)[np.concatenate(list(groups.values())).argsort()]


def load_model(kind: str, path: Path) -> Any:
    """A model of this kind from its file, or from an archive of one for each series."""
    if path.suffix != PerSeries.suffix:
        return model_class(kind).load(path)
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(path) as archive:
        files = [Path(archive.extract(name, folder)) for name in archive.namelist()]
        return PerSeries(int(archive.comment), {file.stem: model_class(kind).load(file) for file in files})


def _groups(x: np.ndarray, column: int) -> dict[str, np.ndarray]:
    codes = x[:, column].astype(np.int64)
    return {str(code): rows for code, rows in pd.Series(codes).groupby(codes).indices.items()}


def _blind(x: np.ndarray, column: int) -> np.ndarray:
    blind = x.copy()
    blind[:, column] = 0
    return blind
