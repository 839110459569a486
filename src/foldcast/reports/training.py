"""The training report."""

from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from foldcast.evaluation import BLEND, NAIVE
from foldcast.job import Job
from foldcast.metrics import METRICS
from foldcast.promotion import Decision
from foldcast.reports import plots, scores
from foldcast.reports.page import Headline, write_page
from foldcast.reports.plots import Plot
from foldcast.reports.tables import Table, aligned, barred, capital, day_and_time, moment, number, percent
from foldcast.store import Version
from foldcast.summary import Summary
from foldcast.verdict import Verdict

_FEATURES_SHOWN = 15
_FOLD_LEGEND = {
    "t": ("trains", plots.BLUE),
    "v": ("is scored", plots.ORANGE),
    "m": ("some rows of each", plots.PURPLE),
    ".": ("left out, wholly or in part", "#8b949e55"),
}


def write_training_report(
    path: Path, job: Job, version: Version, summary: Summary, decision: Decision, verdict: Verdict
) -> Plot:
    """Returns the plot of the scores by model."""
    title, targets = capital(summary.title), summary.targets
    by_model = scores.model_plot(summary, title, summary.scores)
    areas = [f"The blend's AUC is {number(t.details['auc'])}." for t in targets if "auc" in t.details]
    write_page(
        path,
        "training.html",
        job.name,
        job.simulated,
        summary=summary,
        validation=verdict.report and verdict.report.name,
        headline=headline(summary),
        promotion=promotion(version, decision),
        facts=_facts(version, summary),
        by_model=by_model,
        models=scores.model_table(title, summary.scores),
        areas=" ".join(areas),
        by_target=_by_target(summary) if len(targets) > 1 else None,
        targets=[scores.target_view(summary, target) for target in targets],
        confusions={t.name: scores.confusion(t) for t in targets if "confusion" in t.details},
        diagram=_diagram(summary),
        folding=_folding(summary),
        folds=_folds(summary),
        importance=_importance(summary),
        seconds=_seconds(summary),
    )
    return by_model


def headline(summary: Summary) -> Headline:
    suspicious = METRICS[summary.metric].suspicious
    if summary.leaky:
        return Headline("warn", "This score is leaky", summary.verdict)
    if suspicious is not None and summary.scores[BLEND].value > suspicious:
        return Headline("warn", "This score is suspiciously high", summary.verdict)
    if summary.skill.low > 0:
        return Headline("good", "The forecast shows skill", summary.verdict)
    return Headline("bad" if summary.skill.high < 0 else "warn", "No evidence of skill", summary.verdict)


def promotion(version: Version, decision: Decision) -> Headline:
    if decision.promoted:
        return Headline("plain", f"{version.name} was promoted to champion", [decision.reason])
    return Headline("warn", f"{version.name} was held back", [decision.reason])


def _facts(version: Version, summary: Summary) -> list[tuple[Any, ...]]:
    data, leaky = version.manifest["data"], " (leaky)" if summary.leaky else ""
    blend, naive = aligned(summary.scores[name] for name in (BLEND, NAIVE))
    facts: list[tuple[Any, ...]] = [
        (capital(summary.title) + leaky, *blend),
        ("Naive baseline", *naive),
        ("Rows", data["rows"], f"{len(summary.importance):,} features"),
        ("Fits", sum(summary.fits.values()), f"{sum(fold.valid_rows > 0 for fold in summary.folds)} folds"),
    ]
    if data["last"]:
        facts.append(("Data until", *day_and_time(data["last"])))
    return facts


def _by_target(summary: Summary) -> Plot:
    groups = {name: {t.name: t.scores[name] for t in summary.targets} for name in (BLEND, NAIVE)}
    return plots.intervals(f"{scores.metric_title(summary)} by target", groups, wide=True)


def _diagram(summary: Summary) -> Plot:
    rows = {f"fold {fold.name}" if fold.valid_rows else "final refit": fold.diagram for fold in summary.folds}
    order = "in order of time" if any(fold.first for fold in summary.folds) else "in order"
    marks = "".join(rows.values())
    if marks.count("m") > len(marks) / 2:  # scattered rows would make one blur
        order, sizes = (
            "gathered here by fold, though they lie scattered",
            [f.valid_rows for f in summary.folds],
        )
        ends = [round(200 * end / sum(sizes)) for end in accumulate(sizes, initial=0)]
        spans = zip(rows, pairwise(ends), strict=True)
        rows = {name: ("t" * start).ljust(end, "v").ljust(ends[-1], "t") for name, (start, end) in spans}
    cells = max(map(len, rows.values()))
    along = {cells * tenth // 10: f"{tenth}0%" for tenth in range(1, 10)}
    return plots.strips(f"How each fold uses the rows, {order}", rows, _FOLD_LEGEND, along)


def _folding(summary: Summary) -> str:
    text = f"{capital(summary.fold_kind.replace('_', '-'))} folds."
    if summary.purge:
        text += f" Rows whose {summary.purge:,}-step labels overlap the scored rows are purged."
    if summary.embargo:
        text += f" A {summary.embargo:,}-step embargo follows the scored rows."
    return text


def _folds(summary: Summary) -> Table:
    headings = ["Fold", "Training rows", "Scored rows", "Scored from", "To"]
    width = len(headings) if any(fold.first for fold in summary.folds) else 3
    rows = ([f.name, f.train_rows, f.valid_rows, moment(f.first), moment(f.last)] for f in summary.folds)
    return Table.of(headings[:width], (row[:width] for row in rows))


def _importance(summary: Summary) -> Table:
    top = list(summary.importance.items())[:_FEATURES_SHOWN]
    return Table.of(["Feature", "Share"], ([name, barred(percent(s), s, top[0][1])] for name, s in top))


def _seconds(summary: Summary) -> Table:
    longest = max(summary.seconds.values())
    rows = ([name, barred(round(seconds, 2), seconds, longest)] for name, seconds in summary.seconds.items())
    return Table.of(["Model", "Seconds"], rows)
