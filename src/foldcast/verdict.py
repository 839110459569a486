"""What validation found, as plain data."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from foldcast.errors import DataError

Action = Literal["quarantine", "refuse", "note"]


@dataclass(frozen=True)
class Finding:
    """The outcome of one expectation."""

    text: str
    action: Action
    """What a failure does."""
    passed: bool
    count: int | None = None
    """How many rows, assets or days broke it, where it counts any."""
    unit: str = "rows"
    observed: str | None = None
    """What was seen, for an expectation on the table as a whole."""
    samples: list[dict[str, Any]] = field(default_factory=list)
    name: str | None = None
    """For a feed check, its key in the job's validation.actions."""


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str
    """A sentence or two: why, and for a refusal what to do."""
    source: str
    rows: int | None = None
    """As read."""
    quarantined: int | None = None
    first: str | None = None
    last: str | None = None
    """Of the good rows, in ISO 8601 where they have real times."""
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    quarantine: Path | None = None
    results: Path | None = None
    """The folder with the suites and Great Expectations' results, as JSON."""
    report: Path | None = None


class Refused(DataError):
    """The data did not pass validation."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        return self.verdict.reason
