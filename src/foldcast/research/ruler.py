"""Scores many forecasts of the same rows on the same resamples, so that any two can be paired."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from foldcast.bootstrap import Blocks, Score
from foldcast.dataset import Dataset
from foldcast.evaluation import BLEND, OutOfFold, blocks_for, out_of_fold
from foldcast.fingerprint import fingerprint
from foldcast.fitting import Fitted
from foldcast.metrics import Metric
from foldcast.rows import ID
from foldcast.splitting import Plan

Finding = Literal["better", "worse", "noise", "same"]


@dataclass(frozen=True)
class Ruler:
    """It measures a list of `OutOfFold`, one for each target, by the mean of their scores."""

    metric: Metric
    blocks: Blocks
    positions: list[np.ndarray]
    """Each target's rows, among those that the blocks cut."""
    subject: str
    """Rulers with the same subject have the same rows, labels, weights and metric."""

    @classmethod
    def of(cls, dataset: Dataset, results: Sequence[OutOfFold], held_out: bool = False) -> Self:
        """`held_out` rows trained no model at all, so their intervals are not widened as K folds' are."""
        recipe, rows = dataset.recipe, dataset.rows()
        scored = np.zeros(len(rows), dtype=bool)
        for result in results:
            scored[result.rows] = True
        ids, position = rows[ID].to_numpy(), scored.cumsum() - 1
        content = (part for result in results for part in (ids[result.rows], result.y, result.weight))
        return cls(
            recipe.metric,
            blocks_for(recipe, rows[scored], out_of_fold=not held_out),
            [position[result.rows] for result in results],
            fingerprint(recipe.metric.name, *content),
        )

    @property
    def title(self) -> str:
        return self.metric.title if len(self.positions) == 1 else f"mean {self.metric.title}"

    def measure(self, results: Sequence[OutOfFold], name: str = BLEND) -> np.ndarray:
        """The score of the forecast with this name in every resample."""
        each = [
            self.blocks.resample(self.metric, result.y, result.forecasts[name], result.weight, rows)
            for result, rows in zip(results, self.positions, strict=True)
        ]
        return np.mean(each, axis=0)

    def score(self, measured: np.ndarray) -> Score:
        return self.blocks.interval(measured)

    def gain(self, measured: np.ndarray, reference: np.ndarray) -> Score:
        """The paired difference, signed so that more is better."""
        return self.blocks.interval(self.metric.sign * (measured - reference) + 0.0)


def forecasts(
    plan: Plan, fits: Sequence[Fitted], only: Sequence[str] = (), method: str | None = None
) -> list[OutOfFold]:
    """Every target's out-of-fold forecasts, or `only` those named."""
    targets = range(len(plan.dataset.recipe.targets))
    return [out_of_fold(plan, target, fits, method, only=only) for target in targets]


def finding(gain: Score) -> Finding:
    if gain.low == gain.high == 0:
        return "same"
    return "better" if gain.low > 0 else "worse" if gain.high < 0 else "noise"


class _Mean(Metric):
    def terms(self, y: np.ndarray, forecast: np.ndarray) -> Iterator[np.ndarray]:
        yield y


def mean_with_interval(
    blocks: Blocks, values: np.ndarray, weight: np.ndarray, rows: np.ndarray | slice = slice(None)
) -> Score:
    """The weighted mean of values that belong to `rows` of the blocks."""
    return blocks.interval(blocks.resample(_Mean(), values, values, weight, rows))
