"""Scores rows with a loaded version: one forecast for each row given, whatever is wrong with the row."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldcast.errors import DataError
from foldcast.features import reach
from foldcast.forecaster import Forecaster
from foldcast.reading import read_rows
from foldcast.recipes.base import FeatureSet, Recipe
from foldcast.rows import bad_rows, key_order, naming, read_job_rows, row_ids, take, without_labels
from foldcast.snapshot import Snapshot

STATUS = "status"
OK, COLD, SEEN = "ok", "cold", "seen"
BAD, DOUBLED, SPARSE = "fallback_bad", "fallback_duplicate", "fallback_sparse"
STATUSES = (OK, COLD, SEEN, BAD, DOUBLED, SPARSE)
_NEWEST_ROWS = 1_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prediction:
    forecasts: list[np.ndarray]
    status: pd.Categorical
    features: FeatureSet | None
    """Of the rows that reached the models, in key order."""

    def frame(self, forecaster: Forecaster, keys: pd.DataFrame) -> pd.DataFrame:
        return keys.reset_index(drop=True).assign(
            **forecaster.columns(self.forecasts), **{STATUS: self.status}
        )


def predict_data(forecaster: Forecaster, data: object, submission: bool = False) -> pd.DataFrame:
    """One row for each row of a file, folder or DataFrame, in its order, with context from the job's data."""
    recipe = forecaster.recipe
    table = read_rows(data, recipe.input_layout, recipe.job)  # type: ignore[arg-type]
    assert table.echo is not None
    prediction = predict_rows(forecaster, table.frame, None)
    frame = prediction.frame(forecaster, table.echo)
    if not submission:
        return frame
    keys = list(recipe.submission_keys or table.echo)
    if missing := [key for key in keys if key not in table.frame and key not in table.echo]:
        raise DataError(
            f"{table.frame['_file'].cat.categories[0]}: a submission needs the columns {', '.join(missing)}. "
            "Give it the competition's test file, or leave out --submission."
        )
    return frame[[*keys, *(target.name for target in recipe.targets)]]


def predict_rows(forecaster: Forecaster, rows: pd.DataFrame, context: pd.DataFrame | None) -> Prediction:
    """Score `rows`. Features also read the good rows in `context`; by default, those of the job's data."""
    recipe = forecaster.recipe
    rows = rows.drop(columns=list(recipe.label_columns), errors="ignore")
    status = np.where(bad_rows(recipe, rows), STATUSES.index(BAD), 0)
    if recipe.layout.key:
        sound = np.flatnonzero(status == 0)
        status[sound[pd.Index(row_ids(recipe, take(rows, sound))).duplicated()]] = STATUSES.index(DOUBLED)
    forecasts = forecaster.fallback(rows)
    good = np.flatnonzero(status == 0)
    features = None
    if len(good):
        own = without_labels(recipe, take(rows, good))
        joined = _joined(recipe, own, _job_context(recipe, own) if context is None else context)
        order = key_order(recipe, joined)
        at = np.flatnonzero(order < len(own))
        features = forecaster.features(take(joined, order), at)
        scored = good[order[at]]
        modelled = np.ones(len(at), dtype=bool) if features.sparse is None else ~features.sparse
        for forecast, values in zip(forecasts, forecaster.forecast(features), strict=True):
            forecast[scored[modelled]] = values[modelled]
        if features.cold is not None:
            status[scored[features.cold]] = STATUSES.index(COLD)
        status[scored[~modelled]] = STATUSES.index(SPARSE)
        status[good[forecaster.seen(own) & (status[good] != STATUSES.index(SPARSE))]] = STATUSES.index(SEEN)
    return Prediction(forecasts, pd.Categorical.from_codes(status, STATUSES), features)


def forecast_newest(forecaster: Forecaster, snapshot: Snapshot) -> pd.DataFrame:
    """Forecasts for the rows of a validated snapshot whose labels are not known yet."""
    frame, good = snapshot.screened()
    recipe, clock = forecaster.recipe, forecaster.recipe.clock(frame)
    if clock is not None:
        good &= clock >= first_new_clock(forecaster, clock[good]) - reach(recipe)
    frame = take(frame, np.flatnonzero(good))
    rows = take(frame, newest_rows(forecaster, frame))
    return predict_rows(forecaster, rows, frame).frame(forecaster, naming(recipe, rows))


def first_new_clock(forecaster: Forecaster, clock: np.ndarray) -> int:
    """Just after the version's training rows; or, if there is nothing later, the last time."""
    return min(forecaster.version.manifest["data"]["last_clock"] + 1, int(clock.max()))


def newest_rows(forecaster: Forecaster, good: pd.DataFrame) -> np.ndarray:
    """Positions of the good rows that come after training; if there are none, of the last rows."""
    clock = forecaster.recipe.clock(good)
    if clock is not None:
        return np.flatnonzero(clock >= first_new_clock(forecaster, clock))
    unseen = np.flatnonzero(~forecaster.seen(good))
    return unseen if len(unseen) else np.arange(len(good))[-_NEWEST_ROWS:]


def sound_rows(recipe: Recipe, frame: pd.DataFrame) -> pd.DataFrame:
    """The rows that the gate's built-in rules would let through, judged without their labels."""
    frame = frame.drop(columns=list(recipe.label_columns), errors="ignore")
    bad = bad_rows(recipe, frame)
    if recipe.layout.key:
        bad |= pd.Index(row_ids(recipe, frame)).duplicated(keep=False)
    return take(frame, np.flatnonzero(~bad))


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


def _joined(recipe: Recipe, rows: pd.DataFrame, context: pd.DataFrame) -> pd.DataFrame:
    """The rows, then those of the context that they do not replace."""
    if not len(context) or not reach(recipe):
        return rows
    context = without_labels(recipe, context[~pd.Index(row_ids(recipe, context)).isin(row_ids(recipe, rows))])
    joined = pd.concat([rows, context], ignore_index=True)
    for name in rows.select_dtypes("category"):
        joined[name] = joined[name].astype("category")
    return joined
