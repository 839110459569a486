"""How the published forecasts are doing: their live score against the promised one, and drift."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from foldcast import drift
from foldcast.bootstrap import Score
from foldcast.dataset import screened_in_order
from foldcast.evaluation import blocks_for
from foldcast.features import reach
from foldcast.files import read_json
from foldcast.forecaster import Forecaster
from foldcast.ledger import TASK, read_ledger
from foldcast.predicting import COLD, OK, SPARSE, STATUS, predict_rows, sound_rows
from foldcast.recipes.base import Recipe
from foldcast.rows import CLOCK, ID, WEIGHT, describe_rows, ledger_ids, take
from foldcast.snapshot import Snapshot
from foldcast.store import Store
from foldcast.summary import GroupScore, day_name

RECENT_DAYS, LIVE_DAYS = 30, 120
_FEWEST_ROWS = 200
_COUNTED = (OK, COLD, SPARSE)
_FEWEST_HORIZONS = 20
_Scored = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Health:
    version: str
    """The champion."""
    title: str
    higher_is_better: bool
    promised: Score
    """The champion's out-of-sample score."""
    published: int
    """Rows in the ledger; for series in time, in its last LIVE_DAYS days."""
    scored: int
    """Those whose labels have matured. Rows that a version trained on, and bad rows, never count."""
    live: Score | None
    """Over all scored rows."""
    recent: Score | None
    """Over the last RECENT_DAYS days of them. Decay is judged on this."""
    by_day: list[GroupScore]
    """Means over the targets."""
    decayed: bool | None
    """None while there are too few scored rows to judge by."""
    text: str
    drift: drift.Drift


@dataclass(frozen=True)
class Monitored:
    health: Health
    report: Path
    retraining: bool
    """Whether the findings started a retrain."""


def check_health(forecaster: Forecaster, snapshot: Snapshot) -> Health:
    recipe, manifest = forecaster.recipe, forecaster.version.manifest
    frame, good = screened_in_order(recipe, snapshot)
    clock = recipe.clock(frame)
    since = (
        None
        if clock is None or not recipe.series_column
        else int(clock[good[-1]]) - max(LIVE_DAYS * recipe.day, 3 * _fewest_steps(recipe) * recipe.step)
    )
    ledger = read_ledger(Store(recipe.job.name), since)
    rows, labels = _matured(recipe, frame, good, ledger)

    promised = Score(**{key: np.nan if value is None else value for key, value in manifest["score"].items()})
    live = recent = None
    by_day: list[GroupScore] = []
    if len(rows):
        live = recent = _score(recipe, rows, labels)
    if len(rows) and CLOCK in rows:
        times = rows[CLOCK].to_numpy()
        # Never fewer steps or rows than an interval can be trusted on.
        enough = min(np.unique(times)[-_fewest_steps(recipe) :][0], times[-_FEWEST_ROWS:][0])
        late = times >= min(enough, times[-1] - RECENT_DAYS * recipe.day + 1)
        recent = _score(recipe, rows[late], labels[late])
        by_day = _by_day(recipe, rows, labels)
    decayed, text = _judged(recipe, rows, promised, live, recent)
    return Health(
        version=forecaster.version.name,
        title=manifest["title"],
        higher_is_better=recipe.metric.higher_is_better,
        promised=promised,
        published=len(ledger),
        scored=len(rows),
        live=live,
        recent=recent,
        by_day=by_day,
        decayed=decayed,
        text=text,
        drift=_drift(forecaster, take(frame, good)),
    )


def _fewest_steps(recipe: Recipe) -> int:
    return max(5, _FEWEST_HORIZONS * recipe.horizon)


def _matured(
    recipe: Recipe, frame: pd.DataFrame, good: np.ndarray, ledger: pd.DataFrame
) -> tuple[pd.DataFrame, np.ndarray]:
    """Ledger rows that count and have a label, with their weights, and those labels."""
    if not len(ledger) or not (ledger[TASK] == recipe.task).any():
        return ledger[:0], np.empty((0, len(recipe.targets)))
    labels = recipe.labels(frame).values
    known = good[~np.isnan(labels[good]).all(axis=1)]
    counted = ledger[ledger[STATUS].isin(_COUNTED) & (ledger[TASK] == recipe.task)]
    _, in_data, in_ledger = np.intersect1d(ledger_ids(recipe, frame)[known], counted[ID], return_indices=True)
    order = np.argsort(in_data)
    known, counted = known[in_data[order]], take(counted, in_ledger[order])
    described = describe_rows(recipe, frame.take(known))
    # A series that is new since the champion was trained has no weight, and so no part in the score.
    weighed = described[WEIGHT].to_numpy() > 0
    return counted.assign(**described)[weighed].reset_index(drop=True), labels[known[weighed]]


def _published(recipe: Recipe, rows: pd.DataFrame, labels: np.ndarray) -> Iterator[_Scored]:
    """For each target: its labelled rows, their labels, and the published forecasts in the metric's shape."""
    for target, y in zip(recipe.targets, labels.T, strict=True):
        value = rows[target.name].infer_objects().to_numpy()
        if not target.classes:
            forecast = value[:, None]
        elif recipe.metric.has_factors:  # the published class, which the thresholds chose
            chosen = rows[f"{target.name}_class"].to_numpy() if target.width == 2 else value
            forecast = (chosen[:, None] == np.array(target.classes)).astype(float)
        elif target.width == 2:
            forecast = np.column_stack([1 - value, value])
        else:
            forecast = rows.reindex(columns=target.forecast_columns("prob")).fillna(0).to_numpy()
        own = np.flatnonzero(~np.isnan(y))
        if len(own):
            yield own, y[own], forecast[own]


def _score(recipe: Recipe, rows: pd.DataFrame, labels: np.ndarray) -> Score:
    blocks, weight = blocks_for(recipe, rows, out_of_fold=False), rows[WEIGHT].to_numpy()
    each = [
        blocks.resample(recipe.metric, y, forecast, weight[own], own)
        for own, y, forecast in _published(recipe, rows, labels)
    ]
    return blocks.interval(np.mean(each, axis=0))


def _by_day(recipe: Recipe, rows: pd.DataFrame, labels: np.ndarray) -> list[GroupScore]:
    days = rows.groupby(rows[CLOCK] // recipe.day).indices
    return [
        GroupScore(day_name(recipe, day), len(own), _score(recipe, rows.take(own), labels[own]))
        for day, own in sorted(days.items())[-LIVE_DAYS:]
    ]


def _judged(
    recipe: Recipe, rows: pd.DataFrame, promised: Score, live: Score | None, recent: Score | None
) -> tuple[bool | None, str]:
    """Decay means that the recent interval lies wholly on the wrong side of the promised one."""
    if live is None or recent is None:
        return None, "No published forecast has a known label yet."
    text = f"The live {recipe.metric.title} on {len(rows):,} rows is {live}; {promised} was promised."
    steps = rows[CLOCK].nunique() if CLOCK in rows else len(rows)
    if len(rows) < _FEWEST_ROWS or steps < _fewest_steps(recipe):
        return None, f"{text} That is too few rows to judge by."
    if recent.high < promised.low if recipe.metric.higher_is_better else recent.low > promised.high:
        lately = "" if recent == live else f" lately, to {recent}"
        return True, f"{text} The score has decayed{lately}."
    return False, f"{text} There is no sign of decay."


def _drift(forecaster: Forecaster, good: pd.DataFrame) -> drift.Drift:
    recipe, reference = forecaster.recipe, read_json(forecaster.version.file("drift.json"))
    clock = recipe.clock(good)
    if clock is None:
        rows = context = good[~forecaster.seen(good)][-reference["rows"] :]
        if len(rows) < min(reference["rows"], _FEWEST_ROWS):
            return drift.Drift(False, "There are too few new rows to look for drift.", [])
    else:
        first = np.unique(clock)[-reference["steps"] :][0]
        rows, context = good[clock >= first], good[clock >= first - reach(recipe)]
    prediction = predict_rows(forecaster, rows.reset_index(drop=True), sound_rows(recipe, context))
    assert prediction.features
    decided = zip(recipe.targets, forecaster.decided(prediction.forecasts), strict=True)
    forecasts = {target.name: forecast[:, -1] for target, forecast in decided}
    return drift.compare(reference, prediction.features.names, prediction.features.values, forecasts)
