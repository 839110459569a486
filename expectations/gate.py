"""The gate: runs a recipe's suites, quarantines bad rows, and decides whether the run may go on.

The suite for single rows is made from the recipe's layout and rules. Those for the feed as a whole are in the
module of its name, as `feed_suites(recipe, good)`, which gets the good rows in key order.
"""

import gc
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import great_expectations.expectations as gxe
import numpy as np
import pandas as pd

from foldcast.acceptance import Intake, accept, intake
from foldcast.errors import JobError
from foldcast.expectations.custom import custom_checks
from foldcast.expectations.suites import Check, Outcome, Suite, feed_check, run_suites, standard_rows
from foldcast.job import Job
from foldcast.reading.layout import BOOKKEEPING, FILE, ROW, UNREADABLE
from foldcast.recipes.base import Recipe
from foldcast.rows import in_key_order
from foldcast.snapshot import Snapshot
from foldcast.store import now
from foldcast.verdict import Finding, Verdict
from foldcast.writing import write_table

_SAMPLES = 5
_LARGE_CELLS = 10_000_000


def run_gate(recipe: Recipe, snapshot: Snapshot, folder: Path, own_data: bool = True) -> Verdict:
    """Validate a snapshot and mark its bad rows. Results and the quarantine file go in `folder`.

    Only the job's `own_data` is compared with, and remembered as, the last accepted data.
    """
    job, frame = recipe.job, snapshot.frame()
    suites = import_module(f"foldcast.expectations.{job.recipe}")
    standard = standard_rows(recipe, frame)
    rows = replace(standard, checks=[*standard.checks, *custom_checks(job)])
    [outcomes] = run_suites([rows], folder)
    findings = [_finding(job, rows, outcome, frame) for outcome in outcomes]
    del standard, rows

    bad, quarantine = _quarantine(frame, outcomes, snapshot, folder)
    good = in_key_order(recipe, frame, ~bad)
    feed = [_whole(recipe, good), *(suites.feed_suites(recipe, good) if len(good) else [])]
    feed = _with_actions(job, feed, strict=bool(len(good)))
    for suite, results in zip(feed, run_suites(feed, folder), strict=True):
        findings += [_finding(job, suite, outcome, suite.frame) for outcome in results]
    if frame.size > _LARGE_CELLS:
        gc.collect()  # GX's first context, now replaced by the second, holds the frame in reference cycles

    own_data = own_data and job.train_until is None
    counts = intake(recipe, frame, bad, compare=own_data)
    refusal = _refusal(job, counts, findings)
    if own_data and not refusal:
        accept(recipe, counts)
    clock = recipe.clock(good.iloc[[0, -1]]) if len(good) else None
    first, last = (None, None) if clock is None else (recipe.describe_clock(int(time)) for time in clock)
    passed = f"{len(good):,} rows passed" + (
        f", and {counts.bad:,} went to quarantine." if counts.bad else "."
    )
    return Verdict(
        passed=not refusal,
        reason=f"{job.origin}: {refusal}" if refusal else passed,
        source=job.origin,
        rows=snapshot.rows_read,
        quarantined=counts.bad,
        first=first,
        last=last,
        findings=findings,
        notes=list(snapshot.notes),
        quarantine=quarantine,
        results=folder,
    )


def _quarantine(
    frame: pd.DataFrame, outcomes: list[Outcome], snapshot: Snapshot, folder: Path
) -> tuple[np.ndarray, Path | None]:
    bad = np.zeros(len(frame), dtype=bool)
    failed = [(o.check, o.rows) for o in outcomes if o.check.action == "quarantine" and not o.passed]
    cells: dict[str, np.ndarray] = {}
    for check, rows in failed:
        bad[rows] = True
        for column in set(check.columns) & set(frame):
            cells[column] = np.union1d(cells.get(column, rows), rows)  # type: ignore[arg-type]
    positions = np.flatnonzero(bad)
    snapshot.mark(positions, cells)
    if not len(positions):
        return bad, None
    reasons = frame[UNREADABLE].iloc[positions].astype(object).fillna("").to_numpy(copy=True)
    for check, rows in failed:
        if check.columns or check.expectation.dict().get("column") != UNREADABLE:
            own = np.searchsorted(positions, rows)  # type: ignore[arg-type]
            reasons[own] += np.where(reasons[own] == "", "Expected: ", "; ").astype(object) + check.text
    listed = _located(frame.iloc[positions]).drop(columns="unreadable")
    listed.insert(2, "reasons", reasons, allow_duplicates=True)
    return bad, write_table(listed, folder / "quarantine.csv")


def _whole(recipe: Recipe, good: pd.DataFrame) -> Suite:
    """Checks on the good rows as a whole, which every recipe shares."""
    settings = recipe.job.validation
    fewest = settings.min_rows or recipe.min_rows
    table: dict[str, Any] = {"good rows": [len(good)]}
    enough = gxe.ExpectColumnValuesToBeBetween(column="good rows", min_value=fewest)
    checks = [Check(f"There are at least {fewest:,} good rows (validation.min_rows)", enough, "refuse")]
    if settings.max_age and not recipe.time_column:
        raise JobError(f"{recipe.job.source}: validation.max_age needs rows with real times. Remove it.")
    if settings.max_age and recipe.job.train_until is None and len(good):
        age = now().replace(tzinfo=None) - good[recipe.time_column].max()
        table["hours since the newest row"] = [round(age.total_seconds() / 3600, 3)]
        text = f"The newest row is at most {settings.max_age} old (validation.max_age)"
        most = settings.max_age.total_seconds() / 3600
        checks.append(feed_check("max_age", text, "hours since the newest row", high=most, action="refuse"))
    return Suite("table", pd.DataFrame(table), checks, unit="table")


def _with_actions(job: Job, suites: list[Suite], strict: bool) -> list[Suite]:
    actions = job.validation.actions
    names = {check.name for suite in suites for check in suite.checks if check.name} | {"max_age"}
    if strict and (unknown := sorted(set(actions) - names)):
        raise JobError(
            f"{job.source}: validation.actions has {unknown[0]!r}, which is no check. "
            f"Choose from {', '.join(sorted(names))}."
        )
    return [
        replace(suite, checks=[replace(c, action=actions.get(c.name or "", c.action)) for c in suite.checks])
        for suite in suites
    ]


def _finding(job: Job, suite: Suite, outcome: Outcome, shown: pd.DataFrame) -> Finding:
    check, rows = outcome.check, outcome.rows
    if outcome.error:
        raise JobError(
            f"{job.source}: the expectation “{check.text}” could not run: {outcome.error} "
            f"The columns are {', '.join(name for name in shown if name not in BOOKKEEPING)}."
        )
    samples = shown.iloc[[] if rows is None or outcome.passed else rows[:_SAMPLES]]
    if FILE in samples:
        samples = _located(samples).dropna(axis="columns", how="all")
    observed = outcome.observed
    if suite.unit == "table":
        rows, samples, observed = None, samples[:0], shown[check.expectation.dict()["column"]].iloc[0]
    return Finding(
        text=check.text,
        action=check.action,
        passed=outcome.passed,
        count=None if rows is None else len(rows),
        unit=suite.unit,
        observed=None if observed is None or isinstance(observed, list) else str(observed),
        samples=[{name: _shown(value) for name, value in row.items()} for row in samples.to_dict("records")],
        name=check.name,
    )


def _shown(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:.12g}" if isinstance(value, float) else str(value)


def _located(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with their file and row number first."""
    rest = [name for name in rows if name not in BOOKKEEPING]
    names = {FILE: "in file", ROW: "at row", UNREADABLE: "unreadable"}
    return rows[[FILE, ROW, *rest, UNREADABLE]].rename(columns=names)


def _refusal(job: Job, counts: Intake, findings: list[Finding]) -> str | None:
    tolerance = job.validation.tolerance
    for bad, total, which in (
        (counts.bad, counts.rows, "rows"),
        (counts.new_bad, counts.new_rows, "new rows"),
    ):
        if bad > tolerance.allowed(total):
            worst = max((f for f in findings if f.action == "quarantine"), key=lambda f: f.count or 0)
            unreadable = next((own["unreadable"] for own in worst.samples if own.get("unreadable")), None)
            example = f" ({unreadable})" if unreadable else ""
            return (
                f"{bad:,} of {total:,} {which} are bad, and the tolerance is {tolerance.allowed(total):,}. "
                f"Most often broken: “{worst.text}”{example}. Mend the rows listed in the quarantine file, "
                "or raise validation.tolerance."
            )
    for finding in findings:
        if finding.action == "refuse" and not finding.passed:
            seen = f"found {finding.observed}" if finding.count is None else f"broken by {finding.count:,}"
            seen = seen if finding.count is None else f"{seen} of the {finding.unit}"
            waive = f", or set validation.actions.{finding.name} to note" if finding.name else ""
            return f"expected “{finding.text}”, but {seen}. Mend the data{waive}."
    return None
