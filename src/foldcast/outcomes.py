"""What a retrain returns. `foldcast retrain --json` prints the same fields."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from foldcast.bootstrap import Score
from foldcast.evaluation import BLEND
from foldcast.promotion import Decision
from foldcast.summary import Summary


@dataclass(frozen=True)
class Retrained:
    version: str
    promoted: bool
    decision: str
    metric: str
    score: float
    interval: tuple[float, float]
    """Of the blend, out of sample, at 95%."""
    leaky: bool
    scores: dict[str, tuple[float, float, float]]
    """Value, low and high for each model, the blend and the naive baseline."""
    verdict: list[str]
    fits: dict[str, int]
    report: Path
    validation_report: Path | None
    unchanged: bool = False
    """Whether nothing was trained, because the data and settings are those of this version."""

    @property
    def headline(self) -> str:
        return f"{self.version}: {self.metric} {Score(self.score, *self.interval)}. {self.decision}"

    @classmethod
    def of(
        cls, version: str, summary: Summary, decision: Decision, report: Path, validation: Path | None
    ) -> Self:
        blend = summary.scores[BLEND]
        return cls(
            version=version,
            promoted=decision.promoted,
            decision=decision.reason,
            metric=summary.title,
            score=blend.value,
            interval=(blend.low, blend.high),
            leaky=summary.leaky,
            scores={name: (own.value, own.low, own.high) for name, own in summary.scores.items()},
            verdict=summary.verdict,
            fits=summary.fits,
            report=report,
            validation_report=validation,
        )

    @classmethod
    def repeated(cls, stored: dict[str, Any]) -> Self:
        """An earlier outcome, from its JSON, as the answer to a run that found nothing new."""
        last = cls(**stored)
        return replace(
            last,
            promoted=False,
            decision=f"Data and settings are unchanged since {last.version}, so nothing was trained.",
            fits={"run": 0, "reused": sum(last.fits.values())},
            report=Path(last.report),
            validation_report=last.validation_report and Path(last.validation_report),
            unchanged=True,
        )
