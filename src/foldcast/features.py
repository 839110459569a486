"""The one feature function: the recipe's features and the user's own, as the job selects them."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd

from foldcast.errors import FoldcastError, JobError
from foldcast.job import CustomFeature, Job
from foldcast.per_series import SERIES, series_codes
from foldcast.recipes.base import FeatureSet, Recipe
from foldcast.rows import without_labels

Sources = Mapping[str, bytes]
"""The source of modules that lie beside the job file, by name."""


def compute_features(
    recipe: Recipe, frame: pd.DataFrame, at: np.ndarray, kept: Sources | None = None
) -> FeatureSet:
    """Features of the rows `at` in a frame of good rows in key order. No feature function sees a label.

    `kept` takes the place of the modules beside the job file.
    """
    frame = without_labels(recipe, frame)
    features = recipe.features(frame, at)
    for custom in recipe.job.features.custom:
        added = _custom_columns(recipe.job, custom, frame, features.names, kept)
        values = np.hstack([features.values, added.iloc[at].to_numpy(np.float32, na_value=np.nan)])
        features = replace(features, names=[*features.names, *added.columns], values=values)
    features = _selected(recipe.job, features)
    if recipe.job.per_series:
        codes = series_codes(frame[recipe.series_column])[at]
        features = replace(
            features, names=[*features.names, SERIES], values=np.column_stack([features.values, codes])
        )
    features.values[np.isinf(features.values)] = np.nan
    return features


def reach(recipe: Recipe) -> int:
    """How far back any feature reads, on the clock."""
    return recipe.step * max([recipe.lookback, *(custom.lookback for custom in recipe.job.features.custom)])


def local_sources(job: Job) -> Sources:
    paths = {name: _beside(job, name) for name in _module_names(job) if job.file}
    return {name: path.read_bytes() for name, path in paths.items() if path.is_file()}


def custom_code(job: Job, kept: Sources | None = None) -> dict[str, str]:
    """A digest of each module that the job's own features come from, also of an installed one."""
    local = local_sources(job) if kept is None else kept
    installed = {name: _module(job, name, local) for name in _module_names(job) if name not in local}
    sources = {name: Path(str(module.__file__)).read_bytes() for name, module in installed.items()}
    return {name: sha256(source).hexdigest() for name, source in sorted({**sources, **local}.items())}


def _module_names(job: Job) -> list[str]:
    return sorted({custom.function.partition(":")[0] for custom in job.features.custom})


def _beside(job: Job, name: str) -> Path:
    return Path(job.file or "").parent / f"{name.replace('.', '/')}.py"


def _custom_columns(
    job: Job, custom: CustomFeature, frame: pd.DataFrame, taken: list[str], kept: Sources | None
) -> pd.DataFrame:
    module, _, name = custom.function.partition(":")
    where = f"{job.source}: the feature function {custom.function}"
    local = local_sources(job) if kept is None else kept
    function: Callable[[pd.DataFrame], object] | None = getattr(_module(job, module, local), name, None)
    if not callable(function):
        raise JobError(f"{where} does not exist. Check its name.")
    try:
        result = function(frame.copy(deep=False))
    except Exception as error:
        raise FoldcastError(f"{where} raised {error!r}. It is given {', '.join(frame.columns)}.") from error
    columns = result.to_frame(name) if isinstance(result, pd.Series) else result
    if not isinstance(columns, pd.DataFrame) or not columns.index.sort_values().equals(frame.index):
        raise JobError(f"{where} must return a Series or DataFrame with the index of the frame it is given.")
    columns = columns.rename(columns=str).sort_index()
    for column, dtype in columns.dtypes.items():
        if column in taken or not pd.api.types.is_numeric_dtype(dtype):
            raise JobError(f"{where} returned {column!r}, which must be numbers under a name of its own.")
    return columns


def _module(job: Job, name: str, local: Sources) -> ModuleType:
    try:
        return (
            _run_source(_beside(job, name), local[name]) if name in local else importlib.import_module(name)
        )
    except Exception as error:
        raise JobError(
            f"{job.source}: cannot import {name} for features.custom ({error!r}). "
            f"Put {name}.py beside the job file, or install it."
        ) from error


@cache
def _run_source(path: Path, source: bytes) -> ModuleType:
    """Not an import: that would write bytecode beside the job, and miss an edit made in a notebook."""
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    exec(compile(source, path, "exec"), module.__dict__)
    return module


def _selected(job: Job, features: FeatureSet) -> FeatureSet:
    def matching(setting: str) -> set[str]:
        found = set()
        for pattern in getattr(job.features, setting):
            names = {name for name in features.names if name == pattern or fnmatchcase(name, pattern)}
            if not names:
                raise JobError(
                    f"{job.source}: features.{setting} has {pattern!r}, which matches no feature. "
                    f"Choose from {', '.join(features.names)}."
                )
            found |= names
        return found

    if not job.features.include and not job.features.exclude:
        return features
    kept = (matching("include") or set(features.names)) - matching("exclude")
    if not kept:
        raise JobError(f"{job.source}: features.exclude leaves no feature. Exclude fewer.")
    columns = [column for column, name in enumerate(features.names) if name in kept]
    return replace(
        features, names=[features.names[c] for c in columns], values=features.values.take(columns, 1)
    )
