from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import lightgbm
import numpy as np
from lightgbm.basic import _ConfigAliases

from foldcast.models.base import Sample, Setup, as_columns, last_output, suited
from foldcast.stopping import raise_if_stopped

_BOOTSTRAP_SHARE = 0.632


def native_params(setup: Setup, threads: int) -> dict[str, Any]:
    shared, row_share = setup.params, _row_share(setup)
    task = {0: {"objective": "regression"}, 2: {"objective": "binary"}}
    mapped = task.get(setup.classes, {"objective": "multiclass", "num_class": setup.classes}) | {
        "num_iterations": shared["rounds"],
        "learning_rate": shared["learning_rate"],
        "max_depth": shared["depth"],
        "num_leaves": shared["leaves"],
        "min_data_in_leaf": shared["leaf_rows"],
        "bagging_fraction": row_share,
        "bagging_freq": int(row_share < 1),
        "feature_fraction": shared["column_share"],
        "lambda_l1": shared["l1"],
        "lambda_l2": shared["l2"],
        "max_bin": shared["bins"],
        "bin_construct_sample_cnt": 200 * shared["bins"],
        "seed": setup.seed,
        "deterministic": True,
        # Left to itself LightGBM times both layouts and picks one, which differs from run to run.
        "force_row_wise" if not setup.native.get("force_col_wise") else "force_col_wise": True,
        "num_threads": threads,
        "verbosity": -1,
    }
    # A main name beats its aliases, so a native `eta` would lose to the mapped `learning_rate`.
    kept = {name: v for name, v in mapped.items() if not _ConfigAliases.get(name) & setup.native.keys()}
    return kept | setup.native


def _row_share(setup: Setup) -> float:
    """GOSS refuses to run with bagging, and a random forest without it."""

    def native(name: str, default: Any = None) -> Any:
        return next((v for own, v in setup.native.items() if own in _ConfigAliases.get(name)), default)

    if "goss" in (native("boosting"), native("data_sample_strategy")):
        return 1.0
    share = native("bagging_fraction", setup.params["row_share"])
    return _BOOTSTRAP_SHARE if share == 1 and native("boosting") in ("rf", "random_forest") else share


@dataclass(frozen=True)
class LightGBM:
    suffix: ClassVar = ".txt"
    library: ClassVar = "lightgbm"
    cost: ClassVar = 1.0

    booster: lightgbm.Booster

    @classmethod
    def fit(cls, train: Sample, setup: Setup, threads: int, watch: Sample | None = None) -> Self:
        data = lightgbm.Dataset(train.x, train.y, weight=train.weight)
        callbacks: list[Any] = [lambda _: raise_if_stopped()]
        watched = []
        if watch:
            watched.append(data.create_valid(watch.x, watch.y, weight=watch.weight))
            callbacks.append(lightgbm.early_stopping(setup.params["patience"], verbose=False))
        booster = lightgbm.train(native_params(setup, threads), data, valid_sets=watched, callbacks=callbacks)
        return suited(cls(booster), train, setup, threads)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(lightgbm.Booster(model_str=path.read_text(encoding="utf-8")))

    def save(self, path: Path) -> None:
        path.write_text(self.booster.model_to_string(), encoding="utf-8")

    @property
    def rounds(self) -> int:
        return self.booster.current_iteration()

    def predict(self, x: np.ndarray, threads: int) -> np.ndarray:
        output = np.asarray(self.booster.predict(x, num_threads=threads))
        return as_columns(output, self.booster.params["objective"] == "binary")

    def importance(self) -> np.ndarray:
        return self.booster.feature_importance("gain")

    def contributions(self, x: np.ndarray) -> np.ndarray:
        return last_output(np.asarray(self.booster.predict(x, pred_contrib=True, num_threads=1)), x.shape[1])
