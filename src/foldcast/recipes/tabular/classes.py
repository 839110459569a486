"""Whether the target is a class or a value, and the classes as they were written."""

import re
from typing import Any

import numpy as np
import pandas as pd

from foldcast.errors import DataError, JobError
from foldcast.job import Job
from foldcast.reading.sheet import cell_text
from foldcast.recipes.tabular.columns import is_whole, kind_of
from foldcast.recipes.tabular.features import in_natural_order
from foldcast.recipes.tabular.options import Options

MAX_CLASSES = 100
_MOST_INFERRED = 10
_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")


def learn_classes(column: pd.Series, job: Job, options: Options) -> list[Any]:
    """The classes in order, with the positive one of two last. Empty for a value."""
    where, values = f"{job.origin}: the target {job.target}", column.dropna().unique().tolist()
    if kind_of(column) == "time":
        raise DataError(f"{where} holds dates. Turn them into numbers, or name another target.")
    if len(values) < 2:
        found = f"is always {cell_text(values[0])}" if values else "has no value in any good row"
        raise DataError(f"{where} {found}, so there is nothing to learn. Check the labels.")
    few = len(values) == 2 or (len(values) <= _MOST_INFERRED and is_whole(column))
    if options.task == "regression" or (kind_of(column) == "number" and not few):
        return _with_positive([], job, options)
    texts = in_natural_order(map(cell_text, values))
    shown = ", ".join(map(repr, texts[:5]))
    if len(texts) > MAX_CLASSES:
        raise DataError(
            f"{where} has {len(texts):,} classes ({shown}, …), and the limit is {MAX_CLASSES}. "
            "Merge rare ones, or if they are amounts, set options.task to regression."
        )
    if options.task == "binary" and len(texts) > 2:
        raise DataError(f"{where} has {len(texts)} classes ({shown}), not two. Mend them, or options.task.")
    return _with_positive(_typed(texts, kind_of(column) == "number"), job, options)


def label_values(column: pd.Series, classes: tuple[Any, ...]) -> np.ndarray:
    """Each row's value, or its class's position. NaN where it has none, or a class that is not known."""
    if not classes:
        return pd.to_numeric(column, errors="coerce").to_numpy(float)
    position = {cell_text(label): number for number, label in enumerate(classes)}
    codes, values = column.factorize()
    return np.array([*(position.get(cell_text(value), np.nan) for value in values), np.nan])[codes]


def _typed(texts: list[str], numbers: bool) -> list[Any]:
    """Values that are written back as the same text."""
    if all(_WHOLE.fullmatch(text) for text in texts):
        return [int(text) for text in texts]
    if numbers:
        return [float(text) for text in texts]
    return [False, True] if texts == ["False", "True"] else texts


def _with_positive(classes: list[Any], job: Job, options: Options) -> list[Any]:
    if options.positive is None:
        return classes
    wanted = str(options.positive)
    chosen = [label for label in classes if cell_text(label) == wanted]
    chosen = chosen or [label for label in classes if cell_text(label).casefold() == wanted.casefold()]
    if len(classes) != 2 or len(chosen) != 1:
        found = f"the classes {', '.join(map(cell_text, classes[:10]))}" if classes else "no classes"
        raise JobError(
            f"{job.source}: options.positive is {wanted!r}, and {job.target} has {found}. "
            "Name one of exactly two classes, or remove it."
        )
    return sorted(classes, key=lambda label: label in chosen)
