from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import catboost
import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from foldcast.models.base import Sample, Setup, as_columns, last_output, suited
from foldcast.stopping import STOP, raise_if_stopped

_MAIN_NAMES = {
    "eta": "learning_rate",
    "max_depth": "depth",
    "colsample_bylevel": "rsm",
    "reg_lambda": "l2_leaf_reg",
    "max_bin": "border_count",
    "objective": "loss_function",
    "random_state": "random_seed",
} | dict.fromkeys(("n_estimators", "num_boost_round", "num_trees"), "iterations")


def native_params(setup: Setup, threads: int) -> dict[str, Any]:
    shared = setup.params
    native = {_MAIN_NAMES.get(name, name): value for name, value in setup.native.items()}
    task = {0: {"loss_function": "RMSE"}, 2: {"loss_function": "Logloss"}}
    mapped = task.get(setup.classes, {"loss_function": "MultiClass", "classes_count": setup.classes}) | {
        "iterations": shared["rounds"],
        "learning_rate": shared["learning_rate"],
        "depth": shared["depth"],
        "l2_leaf_reg": shared["l2"],
        "border_count": shared["bins"] - 1,
        "random_seed": setup.seed,
        "thread_count": threads,
        "allow_writing_files": False,
        "logging_level": "Silent",
    }
    if native.keys() & {"verbose", "silent"}:  # CatBoost takes only one of the three
        del mapped["logging_level"]
    sampled = "Bernoulli" if shared["row_share"] < 1 or "subsample" in native else "No"
    bootstrap = native.get("bootstrap_type", "Bayesian" if "bagging_temperature" in native else sampled)
    mapped["bootstrap_type"] = bootstrap
    if bootstrap not in ("No", "Bayesian"):
        mapped["subsample"] = shared["row_share"]
    # On a GPU, CatBoost samples columns only for ranking losses.
    mapped |= {"task_type": "GPU"} if setup.device == "cuda" else {"rsm": shared["column_share"]}
    return mapped | native


class _Stop:
    def after_iteration(self, info: Any) -> bool:
        return not STOP.is_set()


@dataclass(frozen=True)
class CatBoost:
    suffix: ClassVar = ".cbm"
    library: ClassVar = "catboost"
    cost: ClassVar = 1.3

    booster: catboost.CatBoost

    @classmethod
    def fit(cls, train: Sample, setup: Setup, threads: int, watch: Sample | None = None) -> Self:
        def pool(sample: Sample) -> catboost.Pool:
            y = sample.y.astype(np.int32) if setup.classes else sample.y
            return _pool(sample.x, setup.categories, threads, label=y, weight=sample.weight)

        params = native_params(setup, threads)
        if watch:
            params |= {"early_stopping_rounds": setup.params["patience"], "use_best_model": True}
        else:
            params.setdefault("metric_period", params["iterations"])  # nobody reads the training loss
        booster = catboost.CatBoost(params)
        callbacks = None if setup.device == "cuda" else [_Stop()]  # a GPU fit takes no callbacks
        booster.fit(pool(train), eval_set=pool(watch) if watch else None, callbacks=callbacks)
        raise_if_stopped()
        return suited(cls(booster), train, setup, threads)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(catboost.CatBoost().load_model(str(path)))

    def save(self, path: Path) -> None:
        self.booster.save_model(str(path))

    @property
    def rounds(self) -> int:
        return int(self.booster.tree_count_)

    @cached_property
    def _categories(self) -> tuple[int, ...]:
        return tuple(self.booster.get_cat_feature_indices())

    @cached_property
    def _classes(self) -> int:
        return len(self.booster.classes_)

    def predict(self, x: np.ndarray, threads: int) -> np.ndarray:
        raw = self.booster.predict(_pool(x, self._categories, threads), thread_count=threads)
        if raw.ndim == 2:
            return softmax(raw, axis=1)
        return as_columns(expit(raw) if self._classes else raw, bool(self._classes))

    def importance(self) -> np.ndarray:
        return np.nan_to_num(
            self.booster.get_feature_importance(type="PredictionValuesChange", thread_count=1)
        )

    def contributions(self, x: np.ndarray) -> np.ndarray:
        shap = self.booster.get_feature_importance(
            _pool(x, self._categories, 1), "ShapValues", thread_count=1
        )
        return last_output(shap, x.shape[1])


def _pool(x: np.ndarray, categories: tuple[int, ...], threads: int, **columns: np.ndarray) -> catboost.Pool:
    # CatBoost takes a column-major float32 array without copying it cell by cell.
    data: Any = np.asfortranarray(x)
    if categories:  # which may be neither floats nor missing
        data = (
            pd.DataFrame(data)
            .fillna(dict.fromkeys(categories, -1))
            .astype(dict.fromkeys(categories, "int64"))
        )
    return catboost.Pool(data, cat_features=list(categories) or None, thread_count=threads, **columns)
