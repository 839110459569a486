"""Judges a tuning's winner. `foldcast tune --json` prints the fields of `Tuned`."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from foldcast.bootstrap import Score
from foldcast.evaluation import BLEND
from foldcast.fitting import Fitted
from foldcast.job import Job
from foldcast.research.candidates import Trial
from foldcast.research.holdout import TuningPlan, in_fold
from foldcast.research.ruler import Finding, Ruler, finding, forecasts
from foldcast.rows import CLOCK

_ADVICE = {
    "better": "The gain is more than chance. Put the parameters in the job file, and retrain.",
    "noise": "The difference is noise: it could be chance. Keep the job's settings.",
    "worse": "The winner is worse there by more than chance. Keep the job's settings.",
    "same": "The winner forecasts just as the job's settings do. Keep the job's settings.",
}


@dataclass(frozen=True)
class Judgement:
    """Scores on the held-out rows."""

    rows: int
    since: str | None
    """The time of the first of them."""
    defaults: Score
    winner: Score
    gain: Score
    """Paired, and signed so that more is better."""
    finding: Finding


@dataclass(frozen=True)
class Tuned:
    method: str
    """search or grid."""
    metric: str
    higher_is_better: bool
    series_title: str
    defaults: Trial
    """The job's own settings, on the search's folds."""
    trials: list[Trial]
    resumed: int
    """How many of the trials an earlier run made."""
    winner: Trial
    held_out: Judgement
    verdict: list[str]
    parameters: dict[str, Any]
    """`params` and `native`, to put in place of the job's."""
    file: Path
    report: Path


def best(trials: Sequence[Trial], sign: int) -> Trial:
    return max((trial for trial in trials if not trial.pruned), key=lambda trial: sign * trial.score)


def judge(plan: TuningPlan, defaults: Sequence[Fitted], winner: Sequence[Fitted]) -> Judgement:
    """Both have fits for every fold, as the held-out rows take weights and thresholds from the others."""
    own, tuned = (
        [in_fold(result, plan.judge) for result in forecasts(plan, fits, [BLEND])]
        for fits in (defaults, winner)
    )
    ruler = Ruler.of(plan.dataset, own, held_out=True)
    rows, held_out = plan.dataset.rows(), plan.split(plan.judge)[1]
    before, after = ruler.measure(own), ruler.measure(tuned)
    since = plan.dataset.recipe.describe_clock(int(rows[CLOCK].iloc[held_out[0]])) if CLOCK in rows else None
    gain = ruler.gain(after, before)
    return Judgement(len(held_out), since, ruler.score(before), ruler.score(after), gain, finding(gain))


def verdict(metric: str, defaults: Trial, winner: Trial, found: Judgement) -> list[str]:
    since = f", from {found.since} on" if found.since else ""
    return [
        f"In the search, the {metric} of trial {winner.number}, the winner, is {winner.score:.4g}, "
        f"against {defaults.score:.4g} for the job's settings. Having been picked, it is flattered.",
        f"On {found.rows:,} rows that the search never saw{since}, it is {found.winner.value:.4g} "
        f"against {found.defaults.value:.4g}: a gain of {found.gain}.",
        _ADVICE[found.finding],
    ]


def parameters(job: Job) -> dict[str, Any]:
    stated = {"params": job.params.model_dump(exclude_none=True), "native": job.native}
    return {key: value for key, value in stated.items() if value}


def as_yaml(settings: dict[str, Any]) -> str:
    text, yaml = io.StringIO(), YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.dump(settings, text)
    return text.getvalue()
