"""The validation report."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from foldcast.errors import FoldcastError
from foldcast.reading.layout import BOOKKEEPING
from foldcast.recipes.base import Recipe
from foldcast.reports.coverage import coverage
from foldcast.reports.outliers import YARDSTICK_ROWS, outliers
from foldcast.reports.page import Headline, write_page
from foldcast.reports.plots import Plot
from foldcast.reports.profile import profile
from foldcast.reports.tables import Cell, Table, moment, percent
from foldcast.rows import in_key_order
from foldcast.snapshot import Snapshot
from foldcast.verdict import Finding, Verdict

_OUTCOMES = {
    "refuse": Cell("refused", tone="bad"),
    "quarantine": Cell("quarantined", tone="warn"),
    "note": Cell("noted", tone="plain"),
}
_CONSEQUENCES = {"refuse": "refuse the data", "quarantine": "quarantine the row", "note": "note it"}


def write_validation_report(recipe: Recipe, verdict: Verdict, snapshot: Snapshot | None) -> Plot | None:
    """Write to `verdict.report`, and return the plot of coverage if the rows have times."""
    assert verdict.report
    data = dict.fromkeys(("profile", "coverage", "outliers")) | (
        _looked_at(recipe, snapshot) if snapshot else {}
    )
    held = [[f.text, _count(f), _CONSEQUENCES[f.action]] for f in verdict.findings if f.passed]
    write_page(
        verdict.report,
        "validation.html",
        recipe.job.name,
        recipe.job.simulated,
        verdict=verdict,
        headline=headline(verdict),
        facts=_facts(verdict),
        broken=[(f, _OUTCOMES[f.action], _seen(f), _samples(f)) for f in _broken(verdict)],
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
        sentences.append(f"{noted} other {'finding is' if noted == 1 else 'findings are'} worth a look.")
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
    return f"It is {_count(finding)}.{some}"


def _samples(finding: Finding) -> Table:
    columns = list(finding.samples[0]) if finding.samples else []
    return Table.of(columns, ([_short(name, row[name]) for name in columns] for row in finding.samples))


def _short(column: str, value: Any) -> str:
    text = str(value).rpartition("/")[2] if column == "in file" else str(value)
    return text if len(text) <= 200 else f"{text[:200]}…"


def _facts(verdict: Verdict) -> list[tuple[Any, ...]]:
    held, bad = sum(finding.passed for finding in verdict.findings), verdict.quarantined
    facts: list[tuple[Any, ...]] = [
        ("Rows read", verdict.rows),
        ("Quarantined", bad, f"{percent(bad / verdict.rows).text} of rows" if bad and verdict.rows else ""),
        ("Expectations held", f"{held:,} of {len(verdict.findings):,}"),
    ]
    if verdict.first:
        facts += [("First good row", moment(verdict.first)), ("Last good row", moment(verdict.last))]
    return facts


def _looked_at(recipe: Recipe, snapshot: Snapshot) -> dict[str, Any]:
    frame, good = snapshot.frame(), snapshot.screened()[1]
    if not len(frame):
        return {}
    parts: dict[str, Any] = {"profile": profile(frame.drop(columns=BOOKKEEPING))}
    if good.any():
        names = _series_names(recipe, frame, good)
        parts["coverage"] = coverage(recipe, frame, good, names)
        parts["outliers"] = outliers(recipe, frame, good, names)
    return parts


def _series_names(recipe: Recipe, frame: pd.DataFrame, good: np.ndarray) -> dict[str, str]:
    """A recipe knows names only once it has learned, for which a few rows of each series will do."""
    if recipe.series_column and type(recipe).series_names is not Recipe.series_names:
        rows = np.flatnonzero(good)
        firsts = ~pd.Index(frame[recipe.series_column].cat.codes.to_numpy()[rows]).duplicated()
        firsts[:2000] = True
        with suppress(FoldcastError):  # training reports it, if it holds for all the rows
            return recipe.learn(in_key_order(recipe, frame.take(rows[firsts]))).series_names()
    return {}
