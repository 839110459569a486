"""What each feature does for one target, measured on rows that each fold's models did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldcast.bootstrap import Score
from foldcast.evaluation import blocks_for
from foldcast.fitting import Fitted
from foldcast.models.base import Model
from foldcast.per_series import SERIES
from foldcast.research.dependence import Dependence, by_chance, dependence
from foldcast.research.ruler import mean_with_interval
from foldcast.rows import WEIGHT
from foldcast.splitting import Fold
from foldcast.stopping import raise_if_stopped

_TREE_WALKS = 100_000_000
"""The budget for shuffling: rows × features × trees, for each model, over all targets."""
_FEWEST_SHUFFLED, _MOST_ROWS = 1_000, 50_000
_SHAP_ROWS = 1_000
_PREDICTED_AT_ONCE = 30_000
_EFFECTS, _EFFECT_PARTS = 5, 10


@dataclass(frozen=True)
class FeatureFacts:
    name: str
    importance: Score
    """The squared error that shuffling the feature adds, as a share of the naive forecast's."""
    shap: dict[str, float]
    """The mean size of its SHAP value, by booster."""
    dependence: Dependence


@dataclass(frozen=True)
class Explanation:
    target: str
    shap_class: str | None
    """The class whose score the SHAP values explain."""
    rows: dict[str, int]
    """The size of the sample for `importance`, `shap` and `dependence`."""
    features: list[FeatureFacts]
    """The most important first."""
    chance: Dependence
    """What a feature of pure noise can reach."""
    effects: dict[str, list[float]]
    """For the leading features: the mean SHAP value in each tenth of the feature's values, lowest first."""


@dataclass(frozen=True)
class FoldProbe:
    """A random sample of one fold's validation rows. Each frame has a column for each feature."""

    rows: np.ndarray
    x: pd.DataFrame
    y: np.ndarray
    added_error: pd.DataFrame
    shap: dict[str, pd.DataFrame]
    """By booster. These, like `added_error`, cover only the first of the rows."""


def probe_fold(fits: Sequence[Fitted], weights: dict[str, float], folds: int) -> FoldProbe:
    """`fits` are all the models of one target and fold, and `weights` their shares in the blend."""
    fold, setup = fits[0].fit.fold, fits[0].fit.setup
    dataset = fold.plan.dataset
    random = np.random.default_rng([dataset.job.seed, fold.number])
    chosen = random.permutation(len(fold.array("valid")))[: _MOST_ROWS // folds]
    rows, x = fold.array("valid")[chosen], fold.x("valid", chosen)
    y = dataset.model_labels(fold.target)[rows]

    trees = max(1, *(fitted.rounds for fitted in fits)) * (setup.classes if setup.classes > 2 else 1)
    targets = len(dataset.recipe.targets)
    shuffled = slice(max(_FEWEST_SHUFFLED, _TREE_WALKS // (targets * trees * x.shape[1])) // folds)
    models = {fitted.fit.model: fitted.model() for fitted in fits}
    forecasts = sum(weights[name] * _with_each_shuffled(model, x[shuffled]) for name, model in models.items())
    errors = ((forecasts - _as_forecast(y[shuffled], fold)) ** 2).sum(axis=2)
    explained = x[: max(1, _SHAP_ROWS // targets // folds)]

    def frame(values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, columns=fold.names).drop(columns=SERIES, errors="ignore")

    shap = {name: frame(model.contributions(explained)) for name, model in models.items()}
    return FoldProbe(rows, frame(x), y, frame((errors[1:] - errors[0]).T), shap)


def explain(fold: Fold, probes: Sequence[FoldProbe]) -> Explanation:
    """Join the probes of `fold`'s target. A feature that some fold lacks adds nothing there."""
    target = fold.plan.dataset.recipe.targets[fold.target]
    importance = _importance(fold, probes)
    shap = {name: _joined([probe.shap[name] for probe in probes]).abs().mean() for name in probes[0].shap}
    x, y = pd.concat([probe.x for probe in probes]), np.concatenate([probe.y for probe in probes])
    order = np.random.default_rng(0).permutation(len(y))
    features = []
    for name in sorted(importance, key=lambda name: -importance[name].value):
        raise_if_stopped()
        sizes = {model: float(own[name]) for model, own in shap.items()}
        found = dependence(x[name].to_numpy()[order], y[order], bool(target.classes))
        features.append(FeatureFacts(name, importance[name], sizes, found))
    rows = {
        "importance": sum(len(probe.added_error) for probe in probes),
        "shap": sum(len(next(iter(probe.shap.values()))) for probe in probes),
        "dependence": len(y),
    }
    shap_class = str(target.classes[-1]) if target.classes else None
    chance = by_chance(y[order], bool(target.classes))
    return Explanation(target.name, shap_class, rows, features, chance, _effects(probes))


def _effects(probes: Sequence[FoldProbe]) -> dict[str, list[float]]:
    means = [pd.concat(probe.shap.values()).groupby(level=0).mean() for probe in probes]
    shap = _joined(means)
    x = pd.concat([probe.x[: len(m)] for probe, m in zip(probes, means, strict=True)], ignore_index=True)
    effects = {}
    for name in shap.abs().mean().nlargest(_EFFECTS).index:
        rising = shap[name][x[name].dropna().sort_values(kind="stable").index].to_numpy()
        if len(rising) >= _EFFECT_PARTS:
            effects[name] = [float(part.mean()) for part in np.array_split(rising, _EFFECT_PARTS)]
    return effects


def _importance(fold: Fold, probes: Sequence[FoldProbe]) -> dict[str, Score]:
    dataset = fold.plan.dataset
    rows = dataset.rows().take(np.concatenate([probe.rows[: len(probe.added_error)] for probe in probes]))
    truth = _as_forecast(np.concatenate([probe.y[: len(probe.added_error)] for probe in probes]), fold)
    weight, blocks = rows[WEIGHT].to_numpy(), blocks_for(dataset.recipe, rows)
    naive = np.average(((truth - np.average(truth, 0, weight)) ** 2).sum(axis=1), weights=weight) or 1.0
    return {
        str(name): mean_with_interval(blocks, added.to_numpy() / naive, weight)
        for name, added in _joined([probe.added_error for probe in probes]).items()
    }


def _with_each_shuffled(model: Model, x: np.ndarray) -> np.ndarray:
    """(1 + features, rows, width): the forecast, then the same with each feature taken from another row."""
    forecasts = np.repeat(model.predict(x, 1)[None], 1 + x.shape[1], axis=0)
    used = np.flatnonzero(model.importance())
    at_once = max(1, _PREDICTED_AT_ONCE // len(x))
    for start in range(0, len(used), at_once):
        raise_if_stopped()
        columns = used[start : start + at_once]
        copies = np.repeat(x[None], len(columns), axis=0)
        # The rows are in random order, so a shift by one is a shuffle that leaves no row its own value.
        copies[np.arange(len(columns)), :, columns] = np.roll(x[:, columns], 1, axis=0).T
        forecasts[1 + columns] = model.predict(copies.reshape(-1, x.shape[1]), 1).reshape(
            len(columns), len(x), -1
        )
    return forecasts


def _as_forecast(y: np.ndarray, fold: Fold) -> np.ndarray:
    """Labels as a perfect forecast would give them."""
    classes = len(fold.plan.dataset.recipe.targets[fold.target].classes)
    return (y[:, None] == np.arange(classes)).astype(np.float64) if classes else y[:, None]


def _joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, ignore_index=True).fillna(0)
