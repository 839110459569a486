"""A model version, loaded and ready to turn features into forecasts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from foldcast.cores import side_by_side, usable_cores
from foldcast.errors import JobError, StoreError
from foldcast.features import compute_features, custom_code
from foldcast.fingerprint import fingerprint
from foldcast.job import Job
from foldcast.models.base import Model
from foldcast.neutralising import neutralised
from foldcast.per_series import load_model
from foldcast.recipes import recipe_for
from foldcast.recipes.base import Arrays, FeatureSet
from foldcast.rows import content_ids
from foldcast.store import Version

CODE = "features/"
"""The folder in which a version keeps the modules that lay beside its job file."""
_ROWS_AT_ONCE = 20_000
_CURRENT = ("name", "data", "exchange", "assets", "labels", "columns", "reading", "publish", "cores", "file")
"""Where the data is, and how to read it, comes from today's job. All else is as the version was trained."""


@dataclass(frozen=True)
class _FoldModels:
    encoder: Arrays | None
    models: list[tuple[float, Model]]
    """Each with its share of the forecast."""


class Forecaster:
    def __init__(self, version: Version, job: Job) -> None:
        self.version = version
        trained = Job.model_validate(version.manifest["job"])
        self.recipe = recipe_for(
            trained.model_copy(update={key: getattr(job, key) for key in _CURRENT}), version.manifest["state"]
        )
        kept = (version.file(name) for name in version.manifest["checksums"] if name.startswith(CODE))
        self._sources = {path.stem: path.read_bytes() for path in kept}
        try:
            code = fingerprint(custom_code(self.recipe.job, self._sources))
        except JobError:
            code = None
        if code != version.manifest["custom_code"]:
            raise StoreError(
                f"{job.source}: an installed module of your features has changed or gone since "
                f"{version.name} was trained. Retrain, or install it as it was."
            )

    @cached_property
    def _targets(self) -> list[list[_FoldModels]]:
        return [
            [self._load(target, fold) for fold in target["folds"]]
            for target in self.version.manifest["targets"]
        ]

    def load(self) -> None:
        """Read the models now, not at the first forecast."""
        self._targets  # noqa: B018

    def features(self, frame: pd.DataFrame, at: np.ndarray) -> FeatureSet:
        features = compute_features(self.recipe, frame, at, self._sources)
        if features.names != self.version.manifest["features"]:
            changed = sorted(set(features.names) ^ set(self.version.manifest["features"])) or ["their order"]
            raise StoreError(
                f"{self.version.folder} was trained on other features than are computed now "
                f"({', '.join(changed[:10])}). Retrain and promote the new version."
            )
        return features

    def forecast(self, features: FeatureSet) -> list[np.ndarray]:
        """For each target, (rows, width): values in the target's unit, or probabilities."""
        self.load()
        x = features.values
        if len(x) <= _ROWS_AT_ONCE // 10:
            blended = self._blended(x)
        else:
            # Single-threaded calls side by side: OpenMP's own threads crawl on a busy machine.
            cores = usable_cores(self.recipe.job.cores)
            parts = np.array_split(x, cores * -(-len(x) // (cores * _ROWS_AT_ONCE)))
            with threadpool_limits(1, "blas"):
                pieces = side_by_side(self._blended, parts, cores)
            blended = [np.concatenate(own) for own in zip(*pieces, strict=True)]
        scale = np.ones(len(x)) if features.scale is None else features.scale
        return [
            forecast if target.classes else self.recipe.from_model(forecast, scale) * stored["factors"]
            for target, stored, forecast in zip(self.recipe.targets, self._stored, blended, strict=True)
        ]

    def fallback(self, rows: pd.DataFrame) -> list[np.ndarray]:
        return [np.asarray(self.recipe.fallback(stored["fallback"], rows), float) for stored in self._stored]

    def decided(self, forecasts: list[np.ndarray]) -> list[np.ndarray]:
        """Forecasts as the metric scores them: probabilities are multiplied by the class thresholds."""
        return [
            forecast * stored["factors"] if target.classes else forecast
            for target, stored, forecast in zip(self.recipe.targets, self._stored, forecasts, strict=True)
        ]

    def columns(self, forecasts: list[np.ndarray]) -> dict[str, np.ndarray]:
        """The columns of a prediction file, with classes as they were written."""
        columns, further = {}, {}
        for target, forecast, decided in zip(
            self.recipe.targets, forecasts, self.decided(forecasts), strict=True
        ):
            columns[target.name] = forecast[:, -1]
            if target.classes:
                chosen = np.array(target.classes)[decided.argmax(axis=1)]
                if target.width == 2:
                    further[f"{target.name}_class"] = chosen
                else:
                    columns[target.name] = chosen
                    further |= dict(zip(target.forecast_columns("prob"), forecast.T, strict=True))
        return columns | further

    def seen(self, rows: pd.DataFrame) -> np.ndarray:
        """Which of these good rows the version was trained on."""
        spans = self.version.manifest["data"]["spans"]
        if spans is None:
            return np.isin(content_ids(self.recipe, rows), np.load(self.version.file("trained.npy")))
        series, clock = rows[self.recipe.series_column].array, self.recipe.clock(rows)
        assert clock is not None
        seen = clock <= self.version.manifest["data"]["last_clock"]
        early = np.flatnonzero(seen)
        for code, at in pd.Series(early).groupby(series.codes[early]).indices.items() if len(early) else ():
            edges = np.reshape(spans.get(series.categories[code], []), (-1, 2)) + np.array([0, 1])
            seen[early[at]] = np.searchsorted(edges.ravel(), clock[early[at]], "right") % 2
        return seen

    @property
    def _stored(self) -> list[dict[str, Any]]:
        return self.version.manifest["targets"]

    def _load(self, target: dict[str, Any], fold: dict[str, Any]) -> _FoldModels:
        encoder = None
        if fold["encoder"]:
            with np.load(self.version.file(fold["encoder"])) as arrays:
                encoder = dict(arrays)
        models = [
            (
                share / len(target["folds"]),
                load_model(member["kind"], self.version.file(member["file"])),
            )
            for member in fold["models"]
            if (share := target["weights"][member["model"]])
        ]
        return _FoldModels(encoder, models)

    def _blended(self, x: np.ndarray) -> list[np.ndarray]:
        encoder, blended = self.recipe.encoder, []
        for folds, stored in zip(self._targets, self._stored, strict=True):
            total: Any = 0.0
            for fold in folds:
                own = np.hstack([x, encoder.apply(fold.encoder, x)]) if encoder and fold.encoder else x
                for share, model in fold.models:
                    total = total + share * model.predict(own, 1).astype(np.float64, copy=False)
            blended.append(neutralised(total, x, stored["exposure"]) if stored["exposure"] else total)
        return blended
