"""Settings to try, written flat: `depth` for a shared parameter, `lightgbm.boosting` for a native one."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from foldcast.dataset import Dataset
from foldcast.errors import JobError
from foldcast.evaluation import BLEND, OutOfFold
from foldcast.job import Job, Params
from foldcast.jobfile import override

Settings = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    number: int
    """From 1. The job's own settings are trial 0."""
    settings: Settings
    scores: list[float]
    """The blend's score on the search's folds, after each batch of folds that was run."""
    pruned: bool
    seconds: float
    by_model: dict[str, float] = field(default_factory=dict)
    by_series: dict[str, float] = field(default_factory=dict)
    """Like `by_model`, only for a grid."""

    @property
    def score(self) -> float:
        return self.scores[-1]


def with_settings(job: Job, settings: Mapping[str, Any]) -> Job:
    params, native = {}, {}  # type: ignore[var-annotated]
    for key, value in settings.items():
        model, _, name = key.rpartition(".")
        (native.setdefault(model, {}) if model else params)[name] = value
    return override(job, {"params": params, "native": native})


def grid_settings(job: Job) -> list[Settings]:
    """Every combination of the job's grid, checked before any is run."""
    grid = job.tune.grid
    for key, values in grid.items():
        if key not in Params.model_fields and key.rpartition(".")[0] not in job.models:
            raise JobError(
                f"{job.source}: tune.grid has {key!r}. Use one of {', '.join(Params.model_fields)}, or a "
                f"native parameter of one of the job's models, as in {job.models[0]}.NAME."
            )
        if not values:
            raise JobError(f"{job.source}: tune.grid lists no value for {key}. Add some, or remove it.")
    combinations = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    try:
        for settings in combinations:
            with_settings(job, settings)
    except JobError as error:
        raise JobError(str(error).replace(": params.", ": tune.grid.")) from None
    return combinations


def mean_score(dataset: Dataset, results: Sequence[OutOfFold], name: str = BLEND) -> float:
    metric = dataset.recipe.metric
    return float(np.mean([metric.score(r.y, r.forecasts[name], r.weight) for r in results]))


def series_scores(dataset: Dataset, results: Sequence[OutOfFold]) -> dict[str, float]:
    """The blend's score for each asset or product that has one."""
    recipe = dataset.recipe
    if not recipe.series_column:
        return {}
    metric, names = recipe.metric, recipe.series_names()
    codes, series = pd.factorize(dataset.rows()[recipe.series_column], sort=True, use_na_sentinel=False)
    sums = (metric.sums(r.y, r.forecasts[BLEND], r.weight, codes[r.rows], len(series)) for r in results)
    scores = np.mean([metric.from_sums(own) for own in sums], axis=0).tolist()
    return {names.get(s, str(s)): score for s, score in zip(series, scores, strict=True) if score == score}


def describe(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} {value}" for key, value in settings.items()) or "the job's settings"
