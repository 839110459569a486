"""Tells what a table's columns are for, and guesses the settings of a new job."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from foldcast.reading.layout import Kind
from foldcast.reading.naming import plain

_ID_NAMES = ("id", "rowid", "uuid", "guid", "index", "idx", "key", "row", "rowname", "rownames", "rownumber")
_ID_ENDING = re.compile(r"(?i:[\W_](id|uuid|key))$|[a-z\d](Id|ID)$")
_CODE_ENDING = re.compile(r"(?i)(^|[\W_])(code|zip|zipcode|postcode|sku)$")
_TARGET_NAMES = ("target", "label", "y", "class", "outcome", "response", "action")
_OUTPUT_NAMES = ("status", "version", "data_time", "made_at")
_NEARLY_ALL = 0.95


def own_name(name: str) -> str:
    """A name that none of foldcast's own columns has. Files still match it, as punctuation does not count."""
    return f"{name}_" if name in _OUTPUT_NAMES or (name.startswith("_") and not name.endswith("_")) else name


def kind_of(column: pd.Series) -> Kind:
    return "number" if column.dtype.kind in "fiu" else "time" if column.dtype.kind == "M" else "text"


def identifiers(frame: pd.DataFrame) -> list[str]:
    """Columns that name or number the rows, the likeliest ID first. They would let trees memorise rows."""
    named = [name for name in frame if _named_as_id(name) and _identifies(frame[name])]
    named.sort(key=lambda name: not is_plain_id(name))
    first = [name for name in frame.columns[:1] if name not in named and _counts_rows(frame[name])]
    return named + first


def identifiers_by_file(frame: pd.DataFrame, files: pd.Series) -> list[str]:
    """Columns that do so within each file, although another file may repeat their values."""
    candidates = frame[[name for at, name in enumerate(frame) if not at or _named_as_id(name)]]
    found = [identifiers(own) for _, own in candidates.groupby(files, observed=True)]
    return [name for name in next(iter(found), []) if all(name in own for own in found)]


def is_plain_id(name: str) -> bool:
    """Whether it names the row itself, where `client_id` may name something that many rows share."""
    return plain(name) in _ID_NAMES


def is_free_text(column: pd.Series) -> bool:
    """Whether hardly a value comes twice, so that nothing can be learned about one."""
    return kind_of(column) == "text" and column.nunique() > max(20, _NEARLY_ALL * column.count())


def suggest(sample: pd.DataFrame, others: Iterable[pd.DataFrame] = ()) -> dict[str, Any]:
    """The target, and the numbers that look like codes. `others` are test files, which lack the target."""
    sample = sample.loc[:, ~sample.columns.duplicated()]
    ids = identifiers(sample)
    names = [name for name in sample if name not in ids] or list(sample)
    absent = [own for other in others if len(own := [n for n in names if n not in other]) == 1]
    named = [name for wanted in _TARGET_NAMES for name in names if plain(name) == wanted]
    target = (absent[0] if absent else named or names[-1:])[0]
    codes = [
        name
        for name in names
        if name != target and (_named_as_id(name) or _CODE_ENDING.search(name)) and is_whole(sample[name])
    ]
    return {"target": target} | ({"categorical": codes} if codes else {})


def is_whole(column: pd.Series) -> bool:
    return kind_of(column) == "number" and bool((column.dropna() % 1 == 0).all())


def _named_as_id(name: str) -> bool:
    return is_plain_id(name) or bool(_ID_ENDING.search(name))


def _identifies(column: pd.Series) -> bool:
    return (kind_of(column) == "text" or is_whole(column)) and column.nunique() >= _NEARLY_ALL * len(column)


def _counts_rows(column: pd.Series) -> bool:
    if kind_of(column) == "text":
        return column.nunique() == len(column)
    return is_whole(column) and bool(np.all(np.diff(np.sort(column.to_numpy(float, na_value=np.nan))) == 1))
