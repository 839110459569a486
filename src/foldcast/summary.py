"""Everything that a training run has to report, as plain data. It is stored as metrics.json."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foldcast.bootstrap import Score, block_count, scores_by_group
from foldcast.evaluation import BLEND, OutOfFold, Scores
from foldcast.fitting import Fitted
from foldcast.metrics import Metric
from foldcast.recipes.base import Recipe
from foldcast.rows import CLOCK
from foldcast.splitting import FINAL, Plan

_GROUP_BLOCKS = 20
_DIAGRAM_CELLS = 200


@dataclass(frozen=True)
class GroupScore:
    name: str
    rows: int
    score: Score
    companion: float | None = None


@dataclass(frozen=True)
class TargetSummary:
    name: str
    classes: tuple[Any, ...]
    rows: int
    scores: dict[str, Score]
    """Each model, then the blend and the naive baseline."""
    method: str
    weights: dict[str, float]
    factors: list[float]
    """Multipliers on the blend's columns: class thresholds or a shrink. All 1 where there are none."""
    by_fold: dict[str, list[GroupScore]]
    """For each model and the blend."""
    by_series: list[GroupScore]
    by_day: list[GroupScore]
    agreement: list[list[float]]
    """Correlations between the models' forecasts, in the order of `weights`."""
    details: dict[str, Any]
    """`auc`, or `confusion` with the true class in rows, where the metric gives them."""


@dataclass(frozen=True)
class FoldSummary:
    name: str
    train_rows: int
    valid_rows: int
    first: str | None
    last: str | None
    """The times of the validation rows."""
    diagram: str
    """The dataset's rows in order, in equal cells: t trains, v validates, . is left out, m is mixed."""


@dataclass(frozen=True)
class Summary:
    metric: str
    title: str
    higher_is_better: bool
    companion_title: str | None
    series_title: str
    verdict: list[str]
    """Plain sentences: the score, whether it shows skill, and whether the blend beats its best model."""
    scores: dict[str, Score]
    skill: Score
    best_single: str
    gain_over_best: Score
    leaky: bool
    fold_kind: str
    purge: int
    embargo: int
    """Both in time steps."""
    folds: list[FoldSummary]
    targets: list[TargetSummary]
    importance: dict[str, float]
    """Shares of the boosters' own importance, largest first."""
    seconds: dict[str, float]
    """Training time by model, whenever its fits were run."""
    fits: dict[str, int]
    notes: list[str]


def summarise(plan: Plan, fits: Sequence[Fitted], results: Sequence[OutOfFold], scores: Scores) -> Summary:
    recipe, rows = plan.dataset.recipe, plan.dataset.rows()
    metric = recipe.metric
    title = metric.title if len(results) == 1 else f"mean {metric.title}"
    reused = sum(fitted.reused for fitted in fits)
    return Summary(
        metric=metric.name,
        title=title,
        higher_is_better=metric.higher_is_better,
        companion_title=metric.companion.title if metric.companion else None,
        series_title=recipe.series_title,
        verdict=verdict(metric, title, scores, plan.leaky),
        scores=scores.by_model,
        skill=scores.skill,
        best_single=scores.best_single,
        gain_over_best=scores.gain_over_best,
        leaky=plan.leaky,
        fold_kind=plan.kind,
        purge=recipe.horizon if plan.kind in ("purged", "walk_forward") else 0,
        embargo=plan.embargo,
        folds=[_fold(plan, recipe, rows, number) for number in plan.numbers],
        targets=[_target(recipe, rows, t, result, scores.by_target[t]) for t, result in enumerate(results)],
        importance=_importance(fits),
        seconds={name: sum(f.seconds for f in fits if f.fit.model == name) for name in results[0].weights},
        fits={"run": len(fits) - reused, "reused": reused},
        notes=list(plan.dataset.notes),
    )


def verdict(metric: Metric, title: str, scores: Scores, leaky: bool) -> list[str]:
    blended, naive = scores.by_model[BLEND], scores.by_model["naive"]
    where = "on leaky folds" if leaky else "out of sample"
    sentences = [f"The blend's {title} {where} is {blended}; the naive baseline's is {naive.value:.4g}."]
    if leaky:
        sentences.append(
            "This score is leaky: the folds ignore time or groups, so live results will be worse."
        )
    elif scores.skill.low > 0:
        sentences.append("That is better than the baseline by more than chance.")
    elif scores.skill.high < 0:
        sentences.append("There is no evidence of skill: that is worse than the baseline.")
    else:
        sentences.append("There is no evidence of skill: the gap to the baseline could be chance.")
    if not leaky and metric.suspicious is not None and blended.value > metric.suspicious:
        sentences.append(f"Treat a score above {metric.suspicious} as a leak until shown otherwise.")
    if len(scores.by_model) > 3:
        gain, best = scores.gain_over_best, f"the best single model, {scores.best_single}"
        if gain.value == 0:
            sentences.append(f"The blend does not beat {best}: they score the same.")
        elif gain.value < 0:
            sentences.append(f"The blend does not beat {best}: it trails by {-gain.value:.2g}.")
        else:
            chance = "more than chance" if gain.low > 0 else "which could be chance"
            sentences.append(f"The blend beats {best}, by {gain.value:.2g}, {chance}.")
    return sentences


def group_scores(
    metric: Metric, y: np.ndarray, forecast: np.ndarray, weight: np.ndarray, group: Any, blocks: int
) -> dict[Any, GroupScore]:
    """A score for each value of `group`, in order. Rows must be in order of time, where they have one."""
    codes, values = pd.factorize(group, sort=True, use_na_sentinel=False)
    scores = scores_by_group(metric, y, forecast, weight, codes, blocks)
    beside: Any = [None] * len(values)
    if other := metric.companion:
        beside = other.from_sums(other.sums(y, forecast, weight, codes, len(values))).tolist()
    parts = zip(values, np.bincount(codes).tolist(), scores, beside, strict=True)
    return {value: GroupScore(str(value), rows, score, also) for value, rows, score, also in parts}


def day_name(recipe: Recipe, day: int) -> str:
    return re.sub(r"[T ]\d\d:.*", "", recipe.describe_clock(int(day) * recipe.day))


def _target(
    recipe: Recipe, rows: pd.DataFrame, target: int, result: OutOfFold, scores: dict[str, Score]
) -> TargetSummary:
    spec, blended = recipe.targets[target], result.forecasts[BLEND]
    clock = rows[CLOCK].to_numpy()[result.rows] if CLOCK in rows else None
    in_all = block_count(clock, recipe.horizon)
    order = np.random.default_rng(0).permutation(len(result.y)) if clock is None else slice(None)

    def by(group: Any, forecast: np.ndarray, blocks: int, name: Any = str) -> list[GroupScore]:
        parts = (result.y[order], forecast[order], result.weight[order], group[order])
        scored = group_scores(recipe.metric, *parts, min(_GROUP_BLOCKS, max(5, blocks)))
        return [GroupScore(name(value), own.rows, own.score, own.companion) for value, own in scored.items()]

    by_series, by_day = [], []
    if recipe.series_column:
        names = recipe.series_names()
        series = rows[recipe.series_column].array[result.rows]
        by_series = by(series, blended, in_all, lambda value: names.get(value, str(value)))
    # A day of a handful of rows has no score worth showing.
    if clock is not None and len(clock) >= 30 * len(pd.unique(clock // recipe.day)):
        blocks = recipe.day // recipe.step // max(1, 8 * recipe.horizon) if recipe.horizon else _GROUP_BLOCKS
        by_day = by(clock // recipe.day, blended, blocks, lambda day: day_name(recipe, day))
    sample = slice(None, None, max(1, len(result.y) // 100_000))
    forecasts = pd.DataFrame({name: result.forecasts[name][sample, -1] for name in result.weights})
    per_fold = in_all // recipe.fold_count
    return TargetSummary(
        name=spec.name,
        classes=spec.classes,
        rows=len(result.y),
        scores=scores,
        method=result.method,
        weights=result.weights,
        factors=result.factors,
        by_fold={
            name: by(result.fold, result.forecasts[name], per_fold) for name in (*result.weights, BLEND)
        },
        by_series=by_series,
        by_day=by_day,
        agreement=forecasts.corr().to_numpy().tolist(),
        details=recipe.metric.details(result.y, blended),
    )


def _fold(plan: Plan, recipe: Recipe, rows: pd.DataFrame, number: int) -> FoldSummary:
    train, valid = plan.split(number)
    cells = min(_DIAGRAM_CELLS, len(rows))
    edges = np.arange(cells + 1) * len(rows) // cells
    trains, validates = (np.diff(np.searchsorted(part, edges)) for part in (train, valid))
    whole = trains + validates == np.diff(edges)
    marks = np.select([~whole, validates == 0, trains == 0], [".", "t", "v"], "m")
    timed = CLOCK in rows and len(valid)
    first, last = (recipe.describe_clock(int(rows[CLOCK].iloc[valid[i]])) if timed else None for i in (0, -1))
    name = "final" if number == FINAL else str(number)
    return FoldSummary(name, len(train), len(valid), first, last, "".join(marks))


def _importance(fits: Sequence[Fitted]) -> dict[str, float]:
    each = pd.DataFrame([dict(zip(f.fit.fold.names, f.importance, strict=True)) for f in fits])
    shares = each.div(each.sum(axis=1), axis=0).fillna(0).mean()
    return shares.sort_values(ascending=False).to_dict()
