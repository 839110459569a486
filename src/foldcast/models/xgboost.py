import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import xgboost

from foldcast.models.base import Sample, Setup, as_columns, last_output, suited
from foldcast.stopping import raise_if_stopped

_MAIN_NAMES = {
    "learning_rate": "eta",
    "reg_lambda": "lambda",
    "reg_alpha": "alpha",
    "random_state": "seed",
    "n_jobs": "nthread",
} | dict.fromkeys(("num_boost_round", "num_round"), "n_estimators")


def native_params(setup: Setup, threads: int, curvature: float = 1.0) -> dict[str, Any]:
    """`curvature` is a typical row's second derivative: XGBoost sizes leaves by its sum, not by rows."""
    shared = setup.params
    task = {0: {"objective": "reg:squarederror"}, 2: {"objective": "binary:logistic"}}
    mapped = task.get(setup.classes, {"objective": "multi:softprob", "num_class": setup.classes}) | {
        "eta": shared["learning_rate"],
        "max_depth": shared["depth"],
        "min_child_weight": shared["leaf_rows"] * curvature,
        "subsample": shared["row_share"],
        "colsample_bytree": shared["column_share"],
        "alpha": shared["l1"],
        "lambda": shared["l2"],
        "max_bin": shared["bins"],
        "tree_method": "hist",
        "device": setup.device,
        "seed": setup.seed,
        "nthread": threads,
    }
    if shared["leaves"] < 2 ** shared["depth"]:
        mapped |= {"max_leaves": shared["leaves"], "grow_policy": "lossguide"}
    return mapped | {_MAIN_NAMES.get(name, name): value for name, value in setup.native.items()}


class _Stop(xgboost.callback.TrainingCallback):
    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        raise_if_stopped()
        return False


@dataclass
class XGBoost:
    suffix: ClassVar = ".ubj"
    library: ClassVar = "xgboost"
    cost: ClassVar = 1.1

    booster: xgboost.Booster
    threads: int = 0

    @classmethod
    def fit(cls, train: Sample, setup: Setup, threads: int, watch: Sample | None = None) -> Self:
        params = native_params(setup, threads, _curvature(train.y, setup.classes))
        data = _binned(train, params["max_bin"], threads)
        callbacks: list[xgboost.callback.TrainingCallback] = [_Stop()]
        watched = []
        if watch:
            watched.append((xgboost.DMatrix(watch.x, watch.y, weight=watch.weight, nthread=threads), "watch"))
            # save_best cuts the model, as only some of XGBoost's predict calls honour best_iteration.
            callbacks.append(xgboost.callback.EarlyStopping(rounds=setup.params["patience"], save_best=True))
        rounds = params.pop("n_estimators", setup.params["rounds"])
        booster = xgboost.train(params, data, rounds, evals=watched, callbacks=callbacks, verbose_eval=False)
        booster.set_param({"device": "cpu"})
        return suited(cls(booster, threads), train, setup, threads)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(xgboost.Booster({"nthread": 1}, model_file=bytearray(path.read_bytes())))

    def save(self, path: Path) -> None:
        path.write_bytes(self.booster.save_raw("ubj"))

    @property
    def rounds(self) -> int:
        return self.booster.num_boosted_rounds()

    @cached_property
    def _binary(self) -> bool:
        return json.loads(self.booster.save_config())["learner"]["objective"]["name"].startswith("binary")

    def predict(self, x: np.ndarray, threads: int) -> np.ndarray:
        if threads != self.threads:
            self.booster.set_param({"nthread": threads})
            self.threads = threads
        return as_columns(self.booster.inplace_predict(x, validate_features=False), self._binary)

    def importance(self) -> np.ndarray:
        gains = self.booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{column}", 0.0) for column in range(self.booster.num_features())])

    def contributions(self, x: np.ndarray) -> np.ndarray:
        shap = self.booster.predict(
            xgboost.DMatrix(x, nthread=1), pred_contribs=True, validate_features=False
        )
        return last_output(shap, x.shape[1])


def _binned(train: Sample, bins: int, threads: int) -> xgboost.QuantileDMatrix:
    """Finding bin edges takes longer than a short fit, and a sample of the rows finds them as well."""
    sample = np.ascontiguousarray(train.x[:: max(1, len(train.x) // (200 * bins))])
    edges = xgboost.QuantileDMatrix(sample, max_bin=bins, nthread=threads)
    return xgboost.QuantileDMatrix(
        train.x, train.y, weight=train.weight, max_bin=bins, nthread=threads, ref=edges
    )


def _curvature(y: np.ndarray, classes: int) -> float:
    if not classes:
        return 1.0
    share = np.bincount(y.astype(np.intp), minlength=classes) / len(y)
    return float(np.mean(share * (1 - share)))
