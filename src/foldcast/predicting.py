"""Scores rows with a loaded version: one forecast for each row given, whatever is wrong with the row."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from foldcast.errors import DataError
from foldcast.features import reach
from foldcast.forecaster import Forecaster
from foldcast.reading import FILE, Table, read_rows
from foldcast.reading.filenames import names_no_asset
from foldcast.reading.layout import FROM_FILE_NAME
from foldcast.recipes.base import FeatureSet, Recipe
from foldcast.rows import (
    bad_rows,
    in_key_order,
    key_order,
    naming,
    read_job_rows,
    repeats,
    row_ids,
    take,
    without_labels,
)
from foldcast.snapshot import Snapshot

STATUS = "status"
OK, COLD, SEEN = "ok", "cold", "seen"
BAD, DOUBLED, SPARSE = "fallback_bad", "fallback_duplicate", "fallback_sparse"
STATUSES = (OK, COLD, SEEN, BAD, DOUBLED, SPARSE)
_STATUS_TYPE = pd.CategoricalDtype(STATUSES)
_NEWEST_ROWS = 1_000
_STEPS_TO_JUDGE = 50

type Data = pd.DataFrame | Path | str | Sequence[str]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prediction:
    forecasts: list[np.ndarray]
    status: pd.Categorical
    features: FeatureSet | None
    """Of the rows that reached the models, in key order."""
    context: pd.DataFrame | None
    """Those rows and their context, which can be the context of later rows."""
    clock: np.ndarray | None
    """Of the rows that reached the models."""

    def frame(self, forecaster: Forecaster, keys: pd.DataFrame) -> pd.DataFrame:
        return keys.reset_index(drop=True).assign(
            **forecaster.columns(self.forecasts), **{STATUS: self.status}
        )


def predict_data(forecaster: Forecaster, data: Data, submission: bool = False) -> pd.DataFrame:
    """One row for each row of a file, folder or DataFrame, in its order, with context from the job's data."""
    recipe = forecaster.recipe
    table = _with_known_series(forecaster, read_rows(data, recipe.input_layout, recipe.job))
    assert table.echo is not None
    prediction = predict_rows(forecaster, table.frame, None)
    _check_step(recipe, prediction, table.frame[FILE].cat.categories[0])
    frame = prediction.frame(forecaster, table.echo)
    if not submission:
        return frame
    keys = list(recipe.submission_keys or table.echo)
    if missing := [key for key in keys if key not in table.frame and key not in table.echo]:
        raise DataError(
            f"{table.frame[FILE].cat.categories[0]}: a submission needs the columns {', '.join(missing)}. "
            "Give it the competition's test file, or leave out --submission."
        )
    return frame[[*keys, *(target.name for target in recipe.targets)]]


def _with_known_series(forecaster: Forecaster, table: Table) -> Table:
    """A file such as new.csv, without a series column, continues the version's series if it has only one."""
    column, known = forecaster.recipe.series_column, list(forecaster.version.manifest["data"]["spans"] or ())
    if not column or table.echo is None or FROM_FILE_NAME.format(column) not in table.notes:
        return table
    named, files = (table.frame[name].cat.categories for name in (column, FILE))
    if named.isin(known).any() or len(named) > 1 or not all(map(names_no_asset, files)):
        return table
    if len(known) > 1:
        raise DataError(
            f"{files[0]}: neither a column nor the file's name says which {forecaster.recipe.series_title} "
            f"this is. Add a column {column}, or name the file after it, as in {known[0]}.csv."
        )
    frame = table.frame.assign(**{column: table.frame[column].cat.rename_categories(known)})
    return replace(table, frame=frame, echo=table.echo.assign(**{column: known[0]}))


def _check_step(recipe: Recipe, prediction: Prediction, file: str) -> None:
    """Refuse rows at a steady, longer interval, unless the job's own data has the rows between them."""
    if not recipe.horizon or prediction.context is None or prediction.clock is None:
        return
    times = pd.unique(recipe.clock(prediction.context))
    steps = np.rint(np.diff(times[times >= prediction.clock[0]]) / recipe.step)
    if len(steps) >= _STEPS_TO_JUDGE and steps.min() > 1 and np.mean(steps == steps.min()) > 0.9:
        raise DataError(
            f"{file}: its rows are {steps.min():.0f} times as far apart as those that the model was trained "
            "on. Give it rows of the training interval, or train a job on this one."
        )


def predict_rows(forecaster: Forecaster, rows: pd.DataFrame, context: pd.DataFrame | None) -> Prediction:
    """Score `rows`. Features also read `context`, from `sound_rows`; by default, the job's own data."""
    recipe = forecaster.recipe
    if labels := [name for name in recipe.label_columns if name in rows]:
        rows = rows.drop(columns=labels)
    bad = bad_rows(recipe, rows)
    status = np.where(bad, STATUSES.index(BAD), 0)
    scored = key_order(recipe, rows)
    scored = scored[~bad[scored]]
    own = take(without_labels(recipe, rows), scored)
    if (doubled := repeats(recipe, own)).any():
        status[scored[doubled]] = STATUSES.index(DOUBLED)
        scored, own = scored[~doubled], take(own, np.flatnonzero(~doubled))
    forecasts = forecaster.fallback(rows)
    features = clock = None
    if len(scored):
        context, at = _joined(recipe, own, _job_context(recipe, own) if context is None else context)
        features, clock = forecaster.features(context, at), recipe.clock(own)
        modelled = np.ones(len(at), dtype=bool) if features.sparse is None else ~features.sparse
        for forecast, values in zip(forecasts, forecaster.forecast(features), strict=True):
            forecast[scored[modelled]] = values[modelled]
        if features.cold is not None:
            status[scored[features.cold]] = STATUSES.index(COLD)
        status[scored[~modelled]] = STATUSES.index(SPARSE)
        status[scored[forecaster.seen(own)]] = STATUSES.index(SEEN)
    return Prediction(
        forecasts, pd.Categorical.from_codes(status, dtype=_STATUS_TYPE), features, context, clock
    )


def forecast_newest(forecaster: Forecaster, snapshot: Snapshot) -> pd.DataFrame:
    """Forecasts for the rows of a validated snapshot whose labels are not known yet."""
    recipe, frame = forecaster.recipe, snapshot.frame()
    good, clock = snapshot.good(len(frame)), recipe.clock(frame)
    if clock is not None and forecaster.version.manifest["data"]["spans"] is not None:
        good &= clock >= _first_new_clock(forecaster, clock[good]) - reach(recipe)
    frame = take(frame, np.flatnonzero(good))
    rows = take(frame, newest_rows(forecaster, frame))
    return predict_rows(forecaster, rows, sound_rows(recipe, frame)).frame(forecaster, naming(recipe, rows))


def _first_new_clock(forecaster: Forecaster, clock: np.ndarray) -> int:
    """Just after the version's training rows; or, if there is nothing later, the last time."""
    return min(forecaster.version.manifest["data"]["last_clock"] + 1, int(clock.max()))


def newest_rows(forecaster: Forecaster, good: pd.DataFrame) -> np.ndarray:
    """Positions of the good rows that come after training; if there are none, of the last rows."""
    clock = forecaster.recipe.clock(good)
    if clock is not None and forecaster.version.manifest["data"]["spans"] is not None:
        return np.flatnonzero(clock >= _first_new_clock(forecaster, clock))
    unseen = np.flatnonzero(~forecaster.seen(good))
    return unseen if len(unseen) else np.arange(len(good))[-_NEWEST_ROWS:]


def sound_rows(recipe: Recipe, frame: pd.DataFrame) -> pd.DataFrame:
    """The rows that the gate's built-in rules would let through, in key order and without labels."""
    frame = frame.drop(columns=list(recipe.label_columns), errors="ignore")
    bad = bad_rows(recipe, frame)
    if recipe.layout.key:
        bad |= pd.Index(row_ids(recipe, frame)).duplicated(keep=False)
    return in_key_order(recipe, without_labels(recipe, frame), ~bad)


def _job_context(recipe: Recipe, rows: pd.DataFrame) -> pd.DataFrame:
    clock = recipe.clock(rows)
    if clock is None or not reach(recipe):
        return rows[:0]
    first, last = int(clock.min()) - reach(recipe), int(clock.max())
    try:
        frame = read_job_rows(recipe, since=first, labelled=False).frame
    except DataError as error:
        logger.warning("%s\nPredicting without that history, so the first rows are marked cold.", error)
        return rows[:0]
    times = recipe.clock(frame)
    assert times is not None
    return sound_rows(recipe, take(frame, np.flatnonzero((times >= first) & (times <= last))))


def _joined(recipe: Recipe, rows: pd.DataFrame, context: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows in key order, with those of the context that they do not replace; and where the rows are."""
    clock = recipe.clock(rows)
    if clock is None or not len(context) or not reach(recipe):
        return rows, np.arange(len(rows))
    # The usual case, and the only one that a live feed has time for: the context ends before the rows begin.
    if recipe.clock(context)[-1] < clock[0]:  # type: ignore[index]
        return _stacked(context, rows), len(context) + np.arange(len(rows))
    joined = _stacked(rows, context[~pd.Index(row_ids(recipe, context)).isin(row_ids(recipe, rows))])
    order = key_order(recipe, joined)
    return take(joined, order), np.flatnonzero(order < len(rows))


def _stacked(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Like `concat`, but categories stay categories, and it takes a tenth of the time on small frames."""

    def column(name: str) -> np.ndarray | pd.Categorical:
        if name not in first or name not in second:
            return pd.concat([part.reindex(columns=[name])[name] for part in (first, second)]).array
        parts = [first[name].array, second[name].array]
        is_text = isinstance(parts[0], pd.Categorical)
        return union_categoricals(parts) if is_text else np.concatenate([part.to_numpy() for part in parts])

    return pd.DataFrame({name: column(name) for name in dict.fromkeys([*first, *second])}, copy=False)
