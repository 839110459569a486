"""What a comparison returns. `foldcast compare --json` prints the same fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from foldcast.evaluation import BLEND
from foldcast.research.explain import Explanation
from foldcast.research.leaderboard import Entry, Reference
from foldcast.research.paying import Pays


@dataclass(frozen=True)
class Compared:
    metric: str
    higher_is_better: bool
    folds: str
    leaderboard: list[Entry]
    """Models, blends and the naive baseline, the best first."""
    additions: list[Entry]
    """The blend with each further model in it."""
    variants: list[Entry]
    shuffled: Entry | None
    """What the blend would have scored on shuffled folds."""
    explanations: list[Explanation]
    """One for each target."""
    pays: Pays | None
    verdict: list[str]
    fits: dict[str, int]
    report: Path


def verdict(
    job: Reference, models: Sequence[Entry], others: Sequence[Entry], shuffled: Entry | None
) -> list[str]:
    """`others` are the additions and variants."""
    own = job.ruler.score(job.measured)
    where = "on leaky folds, which flatter it," if job.plan.leaky else "out of sample"
    sentences = [f"The blend's {job.ruler.title} {where} is {own}."]
    rivals = [entry for entry in (*models, *others) if entry.name != BLEND and entry.finding]
    better = job.ranked([entry for entry in rivals if entry.finding == "better"])
    sentences += [f"{entry.name} beats it by {entry.gain}." for entry in better]
    sentences.append(
        f"Each of the {len(rivals)} alternatives has one chance in 40 of a false win: trust one that repeats."
        if better
        else f"None of the {len(rivals)} alternatives beats it by more than chance."
    )
    if shuffled:
        leak = " The gap is leakage, not skill." if shuffled.note and _flatters(job, shuffled) else ""
        sentences.append(f"Shuffled folds would have claimed {shuffled.score}.{leak}")
    return sentences


def _flatters(job: Reference, shuffled: Entry) -> bool:
    return bool(shuffled.gain and shuffled.gain.low > 0 and not job.plan.leaky)
