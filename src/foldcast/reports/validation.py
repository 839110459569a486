"""The validation report."""

import re
from contextlib import suppress
from functools import partial
from operator import call
from typing import Any

import numpy as np
import pandas as pd

from foldcast.cores import side_by_side
from foldcast.errors import FoldcastError
from foldcast.reading.layout import BOOKKEEPING
from foldcast.recipes.base import Recipe
from foldcast.reports.coverage import coverage
from foldcast.reports.outliers import YARDSTICK_ROWS, outliers
from foldcast.reports.page import Headline, write_page
from foldcast.reports.plots import Plot
from foldcast.reports.profile import profile
from foldcast.reports.tables import Cell, Table, capital, day_and_time, percent
from foldcast.rows import in_key_order, naming_columns
from foldcast.snapshot import Snapshot
from foldcast.verdict import Finding, Verdict

_OUTCOMES = {
    "refuse": Cell("refused", tone="bad"),
    "quarantine": Cell("quarantined", tone="warn"),
    "note": Cell("noted", tone="plain"),
}
_CONSEQUENCES = {"refuse": "refuse the data", "quarantine": "quarantine the row", "note": "note it"}
_SAMPLE_COLUMNS, _SAMPLE_LENGTH = 20, 200


def write_validation_report(recipe: Recipe, verdict: Verdict, snapshot: Snapshot | None) -> Plot | None:
    """Write to `verdict.report`, and return the plot of coverage if the rows have times."""
    assert verdict.report
    data = dict.fromkeys(("profile", "coverage", "outliers", "names")) | (
        _looked_at(recipe, snapshot) if snapshot else {}
    )
    passed = sorted((f for f in verdict.findings if f.passed), key=lambda finding: finding.count is None)
    held = [[finding.text, _count(finding), _CONSEQUENCES[finding.action]] for finding in passed]
    write_page(
        verdict.report,
        "validation.html",
        recipe.job.name,
        recipe.job.simulated,
        verdict=verdict,
        headline=headline(verdict),
        facts=_facts(verdict),
        broken=[
            (f, _OUTCOMES[f.action], _seen(f), _samples(recipe, f, data["names"] or {}))
            for f in _broken(verdict)
        ],
        held=Table.of(["Expectation", "Found", "If broken"], held),
        yardstick_rows=YARDSTICK_ROWS,
        **data,
    )
    return data["coverage"].plot if data["coverage"] else None


def headline(verdict: Verdict) -> Headline:
    if not verdict.passed:
        return Headline("bad", "The data was refused", [verdict.reason, "Nothing is trained on it."])
    sentences = [verdict.reason]
    if verdict.quarantined:
        sentences.append("That is within the tolerance. Quarantined rows never reach a model.")
    if noted := sum(finding.action == "note" for finding in _broken(verdict)):
        sentences.append(f"{noted} {'note' if noted == 1 else 'notes'} on the data may be worth a look.")
    return Headline("good", "The data passed", sentences)


def broken_table(verdict: Verdict) -> Table:
    rows = ([finding.text, _count(finding), _OUTCOMES[finding.action]] for finding in _broken(verdict))
    return Table.of(["Broken expectation", "Found", "Outcome"], rows)


def _broken(verdict: Verdict) -> list[Finding]:
    """The gravest first."""
    failed = (finding for finding in verdict.findings if not finding.passed)
    return sorted(failed, key=lambda finding: (list(_OUTCOMES).index(finding.action), -(finding.count or 0)))


def _count(finding: Finding) -> str:
    if finding.count is None:
        return finding.observed or "as expected"
    unit = finding.unit if finding.count != 1 or finding.unit == "series" else finding.unit.removesuffix("s")
    return f"broken by {finding.count:,} {unit}"


def _seen(finding: Finding) -> str:
    if finding.count is None:
        return f"Found: {finding.observed}" if finding.observed else ""
    some = f" The first {len(finding.samples)}:" if 0 < len(finding.samples) < finding.count else ""
    return f"{capital(_count(finding))}.{some}"


def _samples(recipe: Recipe, finding: Finding, names: dict[str, str]) -> Table:
    """Columns that locate a row come first; then, marked, those that the expectation speaks of."""
    columns = list(finding.samples[0]) if finding.samples else []
    locating = {"in file", "at row", recipe.series_title, *naming_columns(recipe)}
    blamed = {name for name in columns if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", finding.text)}
    blamed = {name for name in blamed if not any(name in other for other in blamed - {name})}
    # Only rows of the data have the columns that an expectation names; a summary by series has its own.
    blamed = blamed | {"unreadable"} if "in file" in columns else set()
    columns = sorted(columns, key=lambda name: (name not in locating, name not in blamed))[:_SAMPLE_COLUMNS]

    def shown(column: str, text: str) -> Cell:
        if column == "in file":
            text = text.rpartition("/")[2]
        elif column == recipe.series_title:
            text = names.get(text, text)
        text = text if len(text) <= _SAMPLE_LENGTH else f"{text[:_SAMPLE_LENGTH]}…"
        marked = column in blamed and len(text) <= 32
        return Cell(text or "missing", tone="bad") if marked else Cell(text)

    return Table.of(columns, ([shown(name, row[name]) for name in columns] for row in finding.samples))


def _facts(verdict: Verdict) -> list[tuple[Any, ...]]:
    held, bad = sum(finding.passed for finding in verdict.findings), verdict.quarantined
    facts: list[tuple[Any, ...]] = [
        ("Rows read", verdict.rows),
        ("Quarantined", bad, f"{percent(bad / verdict.rows).text} of rows" if bad and verdict.rows else ""),
        ("Expectations held", f"{held:,} of {len(verdict.findings):,}"),
    ]
    if verdict.first:
        facts += [
            ("First good row", *day_and_time(verdict.first)),
            ("Last good row", *day_and_time(verdict.last)),
        ]
    return facts


def _looked_at(recipe: Recipe, snapshot: Snapshot) -> dict[str, Any]:
    frame = snapshot.frame()
    good = snapshot.good(len(frame))
    if not len(frame):
        return {}
    profiled = partial(profile, frame.drop(columns=BOOKKEEPING))
    if not good.any():
        return {"profile": profiled()}
    names = _series_names(recipe, frame, good)
    parts: dict[str, Any] = {
        "coverage": partial(coverage, recipe, frame, good, names),
        "profile": profiled,
        "outliers": partial(outliers, recipe, frame, good, names),
    }
    return dict(zip(parts, side_by_side(call, parts.values(), recipe.job.cores), strict=True), names=names)


def _series_names(recipe: Recipe, frame: pd.DataFrame, good: np.ndarray) -> dict[str, str]:
    """A recipe knows names only once it has learned, for which a few rows of each series will do."""
    if recipe.series_column and type(recipe).series_names is not Recipe.series_names:
        rows = np.flatnonzero(good)
        firsts = ~pd.Index(frame[recipe.series_column].cat.codes.to_numpy()[rows]).duplicated()
        firsts[:2000] = True
        with suppress(FoldcastError):  # training reports it, if it holds for all the rows
            return recipe.learn(in_key_order(recipe, frame.take(rows[firsts]))).series_names()
    return {}
