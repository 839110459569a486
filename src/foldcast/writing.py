"""Writes tables for people and their programs."""

from pathlib import Path

import pandas as pd

from foldcast.files import atomic

_FORMULA = r"(?![+-]$|[+-]?[\d.]+(?:[eE][+-]?\d+)?$)\s*[=+\-@\t\r]"


def write_table(frame: pd.DataFrame, path: Path) -> Path:
    """Write Parquet if the name ends so, and else CSV, atomically."""
    with atomic(path) as partial:
        if path.suffix.lower() == ".parquet":
            frame.to_parquet(partial, index=False)
        else:
            partial.write_text(csv_text(frame), encoding="utf-8")
    return path


def csv_text(frame: pd.DataFrame) -> str:
    safe = pd.concat([_as_text(column) for _, column in frame.items()], axis="columns")
    return safe.to_csv(index=False, header=list(_as_text(pd.Series(frame.columns))), lineterminator="\n")


def _as_text(column: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if column.dtype.kind != "O":
        return column
    values = pd.Series(column.dropna().unique(), dtype=object)
    formulas = values[values.map(str).astype(object).str.match(_FORMULA).astype(bool)]
    return (
        column.astype(object).replace({value: f"'{value}" for value in formulas}) if len(formulas) else column
    )
