"""Whether the target is a class or a value, and the classes as they were written."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from foldcast.errors import DataError, JobError
from foldcast.job import Job
from foldcast.reading.layout import UNREADABLE, WRONG_KIND, Table
from foldcast.reading.sheet import cell_text
from foldcast.recipes.tabular.columns import is_whole, kind_of
from foldcast.recipes.tabular.features import in_natural_order
from foldcast.recipes.tabular.options import Options

MAX_CLASSES = 100
_MOST_INFERRED = 10
_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")
_RARE = 0.1
"""A label is rare beside one that has ten times its rows."""
_STRAY_ROWS, _STRAY_SHARE, _CLASS_ROWS = 5, 0.01, 30
"""Labels beside a yes and a no are strays up to 5 rows or 1% in all, unless one has the rows of a class."""
_YES_AND_NO = ({"yes", "no"}, {"y", "n"}, {"true", "false"}, {"t", "f"}, {"1", "0"})
_NEXT_NUMBERS = {"2", "-1"}


def without_typos(table: Table, target: str) -> Table:
    """Give each class one spelling, and mark stray labels beside a yes and a no as UNREADABLE."""
    frame, notes = table.frame, table.notes
    labels, faults = frame[target], frame[UNREADABLE]
    if kind_of(labels) == "text" and (meant := _misspelled(labels.value_counts())):
        shown = ", ".join(f"{wrong!r} as {right!r}" for wrong, right in list(meant.items())[:5])
        notes += (f"In {target}, {labels.isin(meant).sum():,} labels were read as another: {shown}.",)
        labels = labels.astype("str").replace(meant).astype("category")
    sizes = labels.value_counts()
    if _has_strays(sizes[sizes > 0]):
        stray = labels.notna() & ~labels.isin(sizes.index[:2])
        classes = " or ".join(in_natural_order(map(cell_text, sizes.index[:2])))
        fault = WRONG_KIND.format(target) + "class ({}): {!r}. If it is one, set options.task to multiclass"
        found = pd.Series({at: fault.format(classes, cell_text(own)) for at, own in labels[stray].items()})
        labels, faults = labels.mask(stray), faults.astype("str").fillna(found).astype("category")
    return replace(table, frame=frame.assign(**{target: labels, UNREADABLE: faults}), notes=notes)


def _misspelled(sizes: pd.Series) -> dict[str, str]:
    """Labels that differ from a commoner one only in case or spaces, if rare or if two classes remain."""
    usual: dict[str, str] = {}
    meant = {label: usual.setdefault(_folded(label), label) for label in sizes.index[sizes > 0]}
    return {
        label: right
        for label, right in meant.items()
        if label != right and len(usual) > 1 and (len(usual) == 2 or sizes[label] <= _RARE * sizes[right])
    }


def _has_strays(sizes: pd.Series) -> bool:
    rest = sizes.iloc[2:]
    if rest.empty or rest.max() >= _CLASS_ROWS:
        return False
    pair = set(map(_folded, sizes.index[:2]))
    if pair not in _YES_AND_NO or ("1" in pair and _NEXT_NUMBERS & set(map(_folded, rest.index))):
        return False
    few = rest.sum() <= max(_STRAY_ROWS, _STRAY_SHARE * sizes.sum())
    return bool(few and rest.sum() <= _RARE * sizes.iloc[1])


def _folded(label: Any) -> str:
    return "".join(cell_text(label).casefold().split())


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
    alike = {_folded(label): number for number, label in enumerate(classes)}
    codes, values = column.factorize()
    found = (position.get(cell_text(value), alike.get(_folded(value), np.nan)) for value in values)
    return np.array([*found, np.nan])[codes]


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
