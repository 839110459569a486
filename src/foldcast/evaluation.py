"""Blends the fits' out-of-fold forecasts, and scores every model, the blend and the naive baseline."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from foldcast.blend import blend
from foldcast.bootstrap import Blocks, Score, block_count
from foldcast.dataset import SCALE, SPARSE
from foldcast.fitting import Fitted
from foldcast.models.naive import constant_forecast
from foldcast.neutralising import Exposure, fit_exposure, neutralised
from foldcast.recipes.base import Recipe
from foldcast.rows import CLOCK, WEIGHT, places
from foldcast.splitting import FINAL, Plan

BLEND, NAIVE = "blend", "naive"
_ROWS_FOR_FACTORS, _ROWS_FOR_SERVED_FACTORS = 30_000, 500_000


@dataclass(frozen=True)
class OutOfFold:
    """One target's forecasts for rows that no part of their making saw, in the target's own unit."""

    rows: np.ndarray
    """Positions in the dataset, ascending."""
    fold: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    forecasts: dict[str, np.ndarray]
    """By model, then BLEND and NAIVE, with class thresholds or shrink applied."""
    method: str
    """How the served blend weighs its models: mean or weights."""
    weights: dict[str, float]
    factors: list[float]
    """The served thresholds or shrink, fitted on all these rows."""
    exposure: Exposure | None = None
    """What neutralisation takes out of the served blend."""


@dataclass(frozen=True)
class Scores:
    """The job's scores: means over its targets, on the same resamples."""

    by_model: dict[str, Score]
    """Each model, then BLEND and NAIVE."""
    by_target: list[dict[str, Score]]
    best_single: str
    gain_over_best: Score
    """The blend less the best single model, signed so that more is better."""
    skill: Score
    """The blend less the naive baseline, signed so that more is better."""
    resampled: dict[str, np.ndarray] = field(repr=False)
    """Each of `by_model` in every resample, for further paired differences."""
    blocks: Blocks = field(repr=False)


def out_of_fold(
    plan: Plan, target: int, fits: Sequence[Fitted], method: str | None = None, only: Collection[str] = ()
) -> OutOfFold:
    """Assemble and blend one target's forecasts. `fits` may hold other targets' too.

    `method` overrides the job's blend. With `only`, just those models, BLEND or NAIVE are finished.
    """
    dataset, recipe, rows = plan.dataset, plan.dataset.recipe, plan.dataset.rows()
    spec, metric = recipe.targets[target], recipe.metric
    fits = [fitted for fitted in fits if fitted.fit.fold.target == target and fitted.fit.fold.number != FINAL]
    models = list(dict.fromkeys(fitted.fit.model for fitted in fits))
    folds = {fitted.fit.fold.number: fitted.fit.fold for fitted in fits}
    labels, sparse = dataset.labels(target), rows[SPARSE].to_numpy()

    fold_of = np.zeros(len(rows), dtype=np.int8)
    raw = {name: np.zeros((len(rows), spec.width), dtype=np.float32) for name in (*models, NAIVE)}
    fallback = np.zeros((len(rows), spec.width), dtype=np.float32)
    for fitted in fits:
        raw[fitted.fit.model][fitted.fit.fold.array("valid")] = fitted.forecast()
    for number, fold in folds.items():
        train, valid = (part[~np.isnan(labels[part])] for part in plan.split(number))
        fold_of[valid] = number
        raw[NAIVE][valid] = constant_forecast(fold.array("y"), fold.array("weight"), len(spec.classes))
        if len(empty := valid[sparse[valid]]):
            rule = recipe.fit_fallback(spec, labels[train], rows.take(train))
            fallback[empty] = recipe.fallback(rule, rows.take(empty))

    scored = np.flatnonzero(fold_of)
    modelled = ~sparse[scored]
    own = scored[modelled]
    y, weight, fold = labels[own], rows[WEIGHT].to_numpy()[own], fold_of[own]
    raw = {name: forecast[own] for name, forecast in raw.items()}
    blended = blend(
        [raw[name] for name in models],
        dataset.model_labels(target)[own],
        weight,
        fold,
        method or recipe.blend_method,
    )
    raw[BLEND] = blended.forecast
    exposure = None
    if proportion := dataset.job.neutralise:
        x = dataset.features()
        for name in (*models, BLEND):
            exposure = fit_exposure(x, own, raw[name], proportion)
            raw[name] = neutralised(raw[name], x[own], exposure)

    def factors(forecast: np.ndarray, among: np.ndarray, enough: int) -> np.ndarray:
        if not (metric.has_factors and recipe.fits_factors and len(among)):
            return np.ones(spec.width)
        among = among[:: max(1, len(among) // enough) | 1]
        return metric.fit_factors(y[among], forecast[among], weight[among])

    forecasts: dict[str, np.ndarray] = {}
    served = np.ones(spec.width)
    for name in (*models, BLEND, NAIVE):
        if only and name not in only:
            continue
        forecast = raw[name] if spec.classes else recipe.from_model(raw[name], rows[SCALE].to_numpy()[own])
        forecasts[name] = fallback[scored]
        if name == NAIVE and metric.chance is not None:
            continue
        if name == BLEND:
            served = factors(forecast, np.arange(len(y)), _ROWS_FOR_SERVED_FACTORS)
        by_fold = np.ones((max(folds) + 1, spec.width))
        # A naive class forecast is the commonest class; thresholds would only exploit its wobble.
        if metric.has_factors and not (name == NAIVE and spec.classes):
            for number in folds:
                by_fold[number] = factors(forecast, np.flatnonzero(fold != number), _ROWS_FOR_FACTORS)
        forecasts[name][modelled] = forecast * by_fold[fold]
    return OutOfFold(
        rows=scored,
        fold=fold_of[scored],
        y=labels[scored],
        weight=rows[WEIGHT].to_numpy()[scored],
        forecasts=forecasts,
        method=blended.method,
        weights=dict(zip(models, blended.weights.tolist(), strict=True)),
        factors=served.tolist(),
        exposure=exposure,
    )


def blocks_for(recipe: Recipe, rows: pd.DataFrame, out_of_fold: bool = True) -> Blocks:
    """Bootstrap blocks for rows from `describe_rows`."""
    count = block_count(rows[CLOCK].to_numpy() if CLOCK in rows else None, recipe.horizon)
    crossed = out_of_fold and (recipe.job.folds.kind or recipe.fold_kind) != "walk_forward"
    return Blocks.of(places(recipe, rows), count, recipe.job.seed, crossed)


def score(plan: Plan, results: Sequence[OutOfFold]) -> Scores:
    """Score each target's `OutOfFold`, in the order of the recipe's targets."""
    recipe, rows = plan.dataset.recipe, plan.dataset.rows()
    metric = recipe.metric
    is_scored = np.zeros(len(rows), dtype=bool)
    for result in results:
        is_scored[result.rows] = True
    blocks = blocks_for(recipe, rows[is_scored])
    position = is_scored.cumsum() - 1
    by_target = [
        {name: blocks.resample(metric, r.y, f, r.weight, position[r.rows]) for name, f in r.forecasts.items()}
        for r in results
    ]
    means = {name: np.mean([target[name] for target in by_target], axis=0) for name in by_target[0]}
    best = max(
        (name for name in means if name not in (BLEND, NAIVE)), key=lambda n: metric.sign * means[n][0]
    )
    return Scores(
        by_model={name: blocks.interval(resampled) for name, resampled in means.items()},
        by_target=[{name: blocks.interval(r) for name, r in target.items()} for target in by_target],
        best_single=best,
        gain_over_best=blocks.interval(metric.sign * (means[BLEND] - means[best])),
        skill=blocks.interval(metric.sign * (means[BLEND] - means[NAIVE])),
        resampled=means,
        blocks=blocks,
    )
