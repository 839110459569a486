"""Every model, blend and variant beside the job's own blend, on the same rows and resamples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from foldcast.bootstrap import Score
from foldcast.evaluation import BLEND, NAIVE, OutOfFold
from foldcast.fitting import Fitted
from foldcast.research.ruler import Finding, Ruler, finding, forecasts
from foldcast.splitting import Plan


@dataclass(frozen=True)
class Entry:
    name: str
    score: Score
    gain: Score | None
    """Over the job's blend, paired, and signed so that more is better. None for other rows or labels."""
    finding: Finding | None
    seconds: float
    """Training time over all folds, whenever the fits were run."""
    note: str = ""


@dataclass(frozen=True)
class Reference:
    """The job as it stands, which everything else is measured against."""

    plan: Plan
    fits: list[Fitted]
    results: list[OutOfFold]
    ruler: Ruler
    measured: np.ndarray

    @classmethod
    def of(cls, plan: Plan, fits: list[Fitted]) -> Self:
        results = forecasts(plan, fits)
        ruler = Ruler.of(plan.dataset, results)
        return cls(plan, fits, results, ruler, ruler.measure(results))

    def entry(self, name: str, measured: np.ndarray, fits: Sequence[Fitted], note: str = "") -> Entry:
        gain = self.ruler.gain(measured, self.measured)
        return Entry(name, self.ruler.score(measured), gain, finding(gain), _seconds(fits), note)

    def ranked(self, entries: Sequence[Entry]) -> list[Entry]:
        return sorted(entries, key=lambda entry: -self.ruler.metric.sign * entry.score.value)


def own_entries(job: Reference) -> list[Entry]:
    """The job's blend, its models, its two ways of blending, and the naive baseline."""
    ruler, models = job.ruler, list(job.results[0].weights)
    entries = [
        job.entry(BLEND, job.measured, job.fits, "the job as it stands"),
        job.entry(NAIVE, ruler.measure(job.results, NAIVE), []),
    ]
    for model in models:
        entries.append(job.entry(model, ruler.measure(job.results, model), _of(model, job.fits)))
    for method, name in (("mean", "plain mean"), ("weights", "fitted weights")) if len(models) > 1 else ():
        entries.append(
            job.entry(name, ruler.measure(forecasts(job.plan, job.fits, [BLEND], method)), job.fits)
        )
    return entries


def rival_entries(job: Reference, model: str, fits: Sequence[Fitted]) -> tuple[Entry, Entry]:
    """The model by itself, and the job's blend with the model in it."""
    own = _of(model, fits)
    results = forecasts(job.plan, [*job.fits, *own], [model, BLEND])
    share = np.mean([result.weights[model] for result in results])
    linear_classes = model == "ridge" and job.plan.dataset.recipe.targets[0].classes
    name = "logistic" if linear_classes else model
    return (
        job.entry(name, job.ruler.measure(results, model), own),
        job.entry(f"{BLEND} + {name}", job.ruler.measure(results), [*job.fits, *own], f"weight {share:.0%}"),
    )


def variant_entry(job: Reference, name: str, plan: Plan, fits: Sequence[Fitted]) -> Entry:
    """The blend of another job. Leaky folds get no finding, since their gain is the leak."""
    results = forecasts(plan, fits, [BLEND])
    ruler = Ruler.of(plan.dataset, results)
    if ruler.subject != job.ruler.subject:
        note = "other rows or labels, so not paired" + ("; leaky folds" if plan.leaky else "")
        return Entry(name, ruler.score(ruler.measure(results)), None, None, _seconds(fits), note)
    entry = job.entry(name, job.ruler.measure(results), fits)
    return Entry(name, entry.score, entry.gain, None, entry.seconds, "leaky folds") if plan.leaky else entry


def _of(model: str, fits: Sequence[Fitted]) -> list[Fitted]:
    return [fitted for fitted in fits if fitted.fit.model == model]


def _seconds(fits: Sequence[Fitted]) -> float:
    return float(sum(fitted.seconds for fitted in fits))
