"""Tables and plots of one target's scores, for the training report and the artifacts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldcast.bootstrap import Score
from foldcast.evaluation import BLEND, NAIVE
from foldcast.reports import plots
from foldcast.reports.plots import Plot
from foldcast.reports.tables import Cell, Table, aligned, barred, capital, heat_map, number, percent
from foldcast.summary import GroupScore, Summary, TargetSummary

_SERIES_DRAWN = 24
_MOST_CLASSES = 40


@dataclass(frozen=True)
class TargetView:
    name: str
    score: str
    by_model: Plot | None
    """None for a job's only target, whose scores are the job's."""
    models: Table
    by_fold: Plot
    folds: Table
    by_series: Plot | None
    series: Table
    by_day: Plot | None
    weights: Table
    method: str
    agreement: Table


def target_view(summary: Summary, target: TargetSummary) -> TargetView:
    title, models = metric_title(summary), list(target.weights)
    overall = ("overall", target.scores[BLEND].value)
    by_fold = {
        model: {f"fold {fold.name}": fold.score for fold in target.by_fold[model]}
        for model in (BLEND, *models)
    }
    return TargetView(
        name=target.name,
        score=str(target.scores[BLEND]),
        by_model=model_plot(summary, title, target.scores) if len(summary.targets) > 1 else None,
        models=model_table(title, target.scores),
        by_fold=plots.intervals("By fold", by_fold),
        folds=group_table("Fold", title, target.by_fold[BLEND]),
        by_series=_series_plot(summary, target, overall) if target.by_series else None,
        series=series_table(summary, target),
        by_day=day_plot("By day", "blend", target.by_day, overall) if target.by_day else None,
        weights=Table.of(
            ["Model", "Weight"], ([m, barred(percent(w), w, 1)] for m, w in target.weights.items())
        ),
        method=blend_method(target),
        agreement=heat_map("", models, models, np.round(target.agreement, 3), np.square(target.agreement)),
    )


def metric_title(summary: Summary) -> str:
    """What one target's score is called."""
    return capital(summary.title.removeprefix("mean ") if len(summary.targets) > 1 else summary.title)


def model_plot(summary: Summary, title: str, scores: Mapping[str, Score]) -> Plot:
    leaky = " (leaky)" if summary.leaky else ""
    return plots.intervals(f"{title} by model{leaky}", {"": scores}, ("naive baseline", scores[NAIVE].value))


def day_plot(title: str, name: str, days: Sequence[GroupScore], level: tuple[str, Any]) -> Plot:
    """A stub of a day has a wild score that would flatten the rest, so it is left blank."""
    fewest = np.median([day.rows for day in days]) / 10
    figures = [day.score if day.rows >= fewest else None for day in days]
    if blank := figures.count(None):
        title += f" ({blank} with too few rows {'is' if blank == 1 else 'are'} not drawn)"
    return plots.lines(title, [day.name for day in days], {name: figures}, level, wide=True)


def model_table(title: str, scores: Mapping[str, Any], heading: str = "Model") -> Table:
    rows = ([name, *score] for name, score in zip(scores, aligned(scores.values()), strict=True))
    return Table.of([heading, title, "95% interval"], rows)


def group_table(heading: str, title: str, groups: Sequence[GroupScore], beside: str | None = None) -> Table:
    """`beside` is the title of the groups' companion figures, to show those too."""
    headings = [heading, "Rows", title, "95% interval", *filter(None, [beside])]
    rows = (
        [group.name, group.rows, *score, Cell(f"{group.companion or 0:.2e}", numeric=True)][: len(headings)]
        for group, score in zip(groups, aligned(group.score for group in groups), strict=True)
    )
    return Table.of(headings, rows)


def series_table(summary: Summary, target: TargetSummary) -> Table:
    heading = capital(summary.series_title)
    return group_table(heading, metric_title(summary), _best_first(summary, target), summary.companion_title)


def blend_method(target: TargetSummary) -> str:
    text = "The plain mean." if target.method == "mean" else "Non-negative weights, fitted out of fold."
    text += " This is the blend that serves; for the score, each fold took what the other folds chose."
    if all(factor == 1 for factor in target.factors):
        return text
    if not target.classes:
        return f"{text} The forecast is then multiplied by {number(target.factors[0])}."
    factors = (
        f"{label} × {factor:.3g}" for label, factor in zip(target.classes, target.factors, strict=True)
    )
    return f"{text} Before a class is chosen, the probabilities are scaled: class {', class '.join(factors)}."


def confusion(target: TargetSummary) -> Table:
    """Of a target with many classes, the commonest."""
    counts = np.array(target.details["confusion"]).astype(int)
    totals = counts.sum(axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    classes, counts = [target.classes[position] for position in kept], counts[np.ix_(kept, kept)]
    return heat_map("True class", classes, classes, counts, counts / np.maximum(totals[kept, None], 1))


def _best_first(summary: Summary, target: TargetSummary) -> list[GroupScore]:
    values = np.array([group.score.value for group in target.by_series])
    return [target.by_series[i] for i in np.argsort(-values if summary.higher_is_better else values)]


def _series_plot(summary: Summary, target: TargetSummary, overall: tuple[str, float]) -> Plot:
    groups, title, half = _best_first(summary, target), f"By {summary.series_title}", _SERIES_DRAWN // 2
    if len(groups) > _SERIES_DRAWN:
        title += f": the best {half} and the worst {half} of {len(groups):,}"
        groups = groups[:half] + groups[-half:]
    return plots.intervals(title, {"": {group.name: group.score for group in groups}}, overall)
