"""What a run shows in the Prefect UI."""

import re
from pathlib import Path

import pandas as pd
from prefect.artifacts import create_markdown_artifact

from foldcast.evaluation import BLEND
from foldcast.fingerprint import fingerprint
from foldcast.health import Health
from foldcast.job import Job
from foldcast.promotion import Decision
from foldcast.reports import markdown, monitor, scores, training, validation
from foldcast.reports.page import SIMULATED
from foldcast.reports.plots import Plot
from foldcast.reports.tables import Table, capital, percent
from foldcast.server.links import report_url
from foldcast.store import Version
from foldcast.summary import Summary, TargetSummary
from foldcast.verdict import Verdict

_NEWEST_ROWS = 30


def artifact_key(job: Job, kind: str) -> str:
    """Prefect allows lowercase letters, digits and dashes. Names that differ otherwise still get two keys."""
    slug = re.sub(r"[^a-z0-9]+", "-", job.name.lower()).strip("-")
    name = slug if slug == job.name else f"{slug}-{fingerprint(job.name)[:6]}".lstrip("-")
    return f"{name}-{kind}"


def show(job: Job, kind: str, title: str, opening: str, *parts: str, report: Path | None = None) -> None:
    """Publish an artifact. All but its title is Markdown, from `foldcast.reports.markdown`."""
    url = report and report_url(report)
    blocks = [job.simulated and f"**{SIMULATED}**", opening, url and f"[Open the full report]({url})", *parts]
    create_markdown_artifact(
        "\n\n".join(block for block in blocks if block),
        key=artifact_key(job, kind),
        description=markdown.text(title + (" (simulated data)" if job.simulated else "")),
    )


def show_validation(job: Job, verdict: Verdict, plot: Plot | None) -> None:
    headline, held = validation.headline(verdict), sum(finding.passed for finding in verdict.findings)
    show(
        job,
        "validation",
        headline.title,
        markdown.verdict(headline),
        f"{held:,} of {len(verdict.findings):,} expectations held.",
        markdown.table(validation.broken_table(verdict)),
        markdown.text(f"Quarantine file: {verdict.quarantine}") if verdict.quarantine else "",
        markdown.image(plot),
        report=verdict.report,
    )


def show_training(
    job: Job, version: Version, summary: Summary, decision: Decision, report: Path, plot: Plot | None
) -> None:
    headline, promotion = training.headline(summary), training.promotion(version, decision)
    show(
        job,
        "metrics",
        f"{version.name}: {summary.title} {summary.scores[BLEND]}{', leaky' if summary.leaky else ''}",
        markdown.verdict(headline),
        markdown.image(plot),
        markdown.table(scores.model_table(capital(summary.title), summary.scores)),
        *(part for target in summary.targets for part in _breakdown(summary, target)),
        report=report,
    )
    weights = ([t.name, *map(percent, t.weights.values()), scores.blend_method(t)] for t in summary.targets)
    table = Table.of(["Target", *summary.targets[0].weights, "Method"], weights)
    show(job, "blend-weights", f"{version.name}: blend weights", markdown.table(table), report=report)
    show(job, "promotion", promotion.title, markdown.verdict(promotion), report=report)


def show_predictions(job: Job, version: str, predictions: pd.DataFrame) -> None:
    newest = predictions.tail(_NEWEST_ROWS)
    # Only forecasts are rounded: a key that is a number must keep all its digits.
    rows = ([_whole(value) for value in row] for row in newest.itertuples(index=False))
    opening = f"The last {len(newest):,} of {len(predictions):,} forecasts by {version}."
    table = markdown.table(Table.of(newest.columns, rows))
    show(job, "predictions", f"{version}: newest predictions", markdown.text(opening), table)


def show_health(job: Job, health: Health, report: Path, plot: Plot | None) -> None:
    headline = monitor.headline(health)
    show(
        job,
        "monitor",
        headline.title,
        markdown.verdict(headline),
        markdown.image(plot),
        markdown.table(monitor.score_table(health)),
        markdown.table(monitor.shift_table(health), "Drift"),
        report=report,
    )


def _breakdown(summary: Summary, target: TargetSummary) -> list[str]:
    of = f", {target.name}" if len(summary.targets) > 1 else ""
    folds = zip(*target.by_fold.values(), strict=True)
    by_fold = Table.of(["Fold", *target.by_fold], ([own[0].name, *(g.score for g in own)] for own in folds))
    return [
        markdown.table(by_fold, f"By fold{of}"),
        markdown.table(scores.series_table(summary, target), f"By {summary.series_title}{of}"),
    ]


def _whole(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else value
    return None if pd.isna(value) else str(value)
