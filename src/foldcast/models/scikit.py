"""Rivals from scikit-learn, for the leaderboard."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from foldcast.models.base import Sample, Setup
from foldcast.models.unsaved import Unsaved, at_most

_SCALING_ROWS = 5_000
_LEAST_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Scaling:
    """Standardises features with their tails clipped. A missing value becomes the mean."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> Self:
        x = x[:: max(1, len(x) // _SCALING_ROWS)].astype(np.float64)
        x[:, np.isnan(x).all(axis=0)] = 0
        low, high = np.nanquantile(x, [0.001, 0.999], axis=0)
        x = x.clip(low, high)
        spread = np.where(high > low, np.nanstd(x, axis=0), 1)
        return cls(*(part.astype(np.float32) for part in (low, high, np.nanmean(x, axis=0), spread)))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        scaled = x.clip(self.low, self.high)
        scaled -= self.mean
        scaled /= self.spread
        scaled[np.isnan(scaled)] = 0
        return scaled


@dataclass(frozen=True)
class _Estimator(Unsaved):
    library: ClassVar[str] = "scikit-learn"
    most_rows: ClassVar[tuple[int, int]]
    """Trained on at most so many rows: for a value, and for classes."""

    scaling: Scaling
    estimator: Any
    classes: int

    @classmethod
    def trained(cls, train: Sample, setup: Setup, threads: int) -> Any:
        raise NotImplementedError

    @classmethod
    def fit(cls, train: Sample, setup: Setup, threads: int, watch: Sample | None = None) -> Self:
        train = at_most(train, cls.most_rows[bool(setup.classes)], setup.seed)
        scaling = Scaling.of(train.x)
        y = train.y.astype(np.intp) if setup.classes else train.y
        estimator = cls.trained(Sample(scaling(train.x), y, train.weight), setup, threads)
        return cls(train.x.shape[1], scaling, estimator, setup.classes)

    def predict(self, x: np.ndarray, threads: int) -> np.ndarray:
        if not self.classes:
            return self.estimator.predict(self.scaling(x))[:, None]
        # A class that the fold or a forest's leaves lack is unlikely, not impossible.
        shares = np.full((len(x), self.classes), _LEAST_PROBABILITY)
        shares[:, self.estimator.classes_] += self.estimator.predict_proba(self.scaling(x))
        return shares / shares.sum(axis=1, keepdims=True)


class Linear(_Estimator):
    """Ridge regression, or for classes logistic regression. The penalty grows with the rows."""

    cost = 0.2
    most_rows = 500_000, 30_000

    @classmethod
    def trained(cls, train: Sample, setup: Setup, threads: int) -> Any:
        rows = len(train.y)
        estimator = (
            LogisticRegression(alpha=rows / 200, tol=1e-3, max_iter=500)
            if setup.classes
            else Ridge(0.01 * rows)
        )
        return estimator.fit(train.x, train.y, sample_weight=train.weight)


class RandomForest(_Estimator):
    most_rows = 50_000, 50_000
    kinds: ClassVar = ensemble.RandomForestRegressor, ensemble.RandomForestClassifier

    @classmethod
    def trained(cls, train: Sample, setup: Setup, threads: int) -> Any:
        forest = cls.kinds[bool(setup.classes)](
            n_estimators=100,
            max_depth=15,
            min_samples_leaf=max(1, setup.params["leaf_rows"] // 4),
            max_features="sqrt" if setup.classes else 0.3,
            bootstrap=True,
            max_samples=min(1.0, 10_000 / len(train.y)),
            random_state=setup.seed,
            n_jobs=threads,
        )
        return forest.fit(train.x, train.y, sample_weight=train.weight)


class ExtraTrees(RandomForest):
    kinds: ClassVar = ensemble.ExtraTreesRegressor, ensemble.ExtraTreesClassifier


class AdaBoost(_Estimator):
    most_rows = 20_000, 20_000

    @classmethod
    def trained(cls, train: Sample, setup: Setup, threads: int) -> Any:
        tree = {"max_depth": 3, "max_features": 0.3, "min_samples_leaf": 5}
        if not setup.classes:
            boosted = ensemble.AdaBoostRegressor(
                DecisionTreeRegressor(**tree), learning_rate=0.1, random_state=setup.seed
            )
            return boosted.fit(train.x, train.y, sample_weight=train.weight)
        votes = ensemble.AdaBoostClassifier(
            DecisionTreeClassifier(**tree), learning_rate=0.5, random_state=setup.seed
        ).fit(train.x, train.y, sample_weight=train.weight)
        # AdaBoost's own probabilities all lie near 1 / classes, which would ruin a log loss and a blend.
        calibrated = ensemble.StackingClassifier(
            [("votes", votes)], LogisticRegression(alpha=0.01), cv="prefit", stack_method="decision_function"
        )
        return calibrated.fit(train.x, train.y, sample_weight=train.weight)
