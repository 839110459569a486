"""Writes a model version: native model files, out-of-fold forecasts, metrics and a manifest, all at once."""

import shutil
from collections.abc import Sequence
from importlib.metadata import version as installed
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldcast import drift
from foldcast.dataset import Dataset
from foldcast.evaluation import BLEND, NAIVE, OutOfFold
from foldcast.features import custom_code, local_sources
from foldcast.files import atomic, checksum, to_json
from foldcast.fingerprint import code_fingerprint, fingerprint
from foldcast.fitting import Fitted
from foldcast.forecaster import CODE, Forecaster
from foldcast.job import Job, without_secrets
from foldcast.predicting import forecast_newest
from foldcast.rows import CLOCK, ID, PLACE, WEIGHT, naming_columns
from foldcast.snapshot import Snapshot
from foldcast.splitting import Plan
from foldcast.store import FORMAT, Store, Version, now
from foldcast.summary import Summary

_LIBRARIES = ("foldcast", "lightgbm", "xgboost", "catboost", "numpy", "pandas", "scikit-learn")
_MOST_GAPS = 50
_NO_EFFECT = {
    "schedule",
    "publish",
    "notify",
    "monitor",
    "tune",
    "compare",
    "keep_versions",
    "cores",
    "cluster",
}


def run_key(job: Job, snapshot: Snapshot) -> str:
    """Equal for two runs that would train the same models."""
    code = code_fingerprint("*.py", "models/*.py", "recipes/**/*.py", "reading/*.py")
    return fingerprint(snapshot.fingerprint, job.model_dump(exclude=_NO_EFFECT), custom_code(job), code)


def write_version(
    plan: Plan, snapshot: Snapshot, fits: Sequence[Fitted], results: Sequence[OutOfFold], summary: Summary
) -> Version:
    """The caller holds the job's retrain lock."""
    dataset, job = plan.dataset, plan.dataset.job
    store = Store(job.name)
    folder = store.next_version_folder()
    with atomic(folder) as partial:
        (partial / "models").mkdir(parents=True)
        sources = local_sources(job)
        for name, source in sources.items():
            (partial / CODE).mkdir(exist_ok=True)
            (partial / CODE / f"{name}.py").write_bytes(source)
        served = [fitted for fitted in fits if plan.serves(fitted.fit.fold.number)]
        manifest = {
            "format": FORMAT,
            "version": folder.name,
            "created": now(),
            "job": _shareable(job),
            "seed": job.seed,
            "libraries": {name: installed(name) for name in _LIBRARIES},
            "run_key": run_key(job, snapshot),
            "data": {"fingerprint": snapshot.fingerprint} | _extent(dataset, partial),
            "state": dataset.state,
            "features": dataset.names,
            "custom_code": fingerprint(custom_code(job, sources)),
            "metric": summary.metric,
            "title": summary.title,
            "score": summary.scores[BLEND],
            "skill": summary.skill,
            "leaky": summary.leaky,
            "targets": [_target(dataset, t, result, served, partial) for t, result in enumerate(results)],
        }
        _out_of_fold(dataset, results).to_parquet(partial / "oof.parquet", index=False, use_dictionary=False)
        (partial / "metrics.json").write_text(to_json(summary, indent=1), encoding="utf-8")
        (partial / "drift.json").write_text(to_json(_drift_reference(dataset, results)), encoding="utf-8")

        # Forecasting from the files just written also proves that the version loads.
        forecaster = Forecaster(Version(partial, manifest | {"checksums": _checksums(partial)}), job)
        forecast_newest(forecaster, snapshot).to_parquet(partial / "forecast.parquet", index=False)
        manifest["checksums"] = _checksums(partial)
        (partial / "manifest.json").write_text(to_json(manifest, indent=1), encoding="utf-8")
    return store.version(folder.name)


def _shareable(job: Job) -> dict[str, Any]:
    """The resolved job, less the settings that may hold secrets."""
    settings = job.model_dump(mode="json", by_alias=True, exclude={"notify": True, "exchange": {"config"}})
    paths = {key: without_secrets(settings[key]) for key in ("assets", "labels") if settings[key]}
    return settings | paths | {"data": [without_secrets(path) for path in job.data]}


def _checksums(folder: Path) -> dict[str, str]:
    return {p.relative_to(folder).as_posix(): checksum(p) for p in sorted(folder.rglob("*")) if p.is_file()}


def _extent(dataset: Dataset, folder: Path) -> dict[str, Any]:
    """Which rows were trained on: spans of time for each series, or else a hash of every row."""
    recipe, rows = dataset.recipe, dataset.rows()
    extent: dict[str, Any] = {
        "rows": len(rows),
        "last_clock": None,
        "first": None,
        "last": None,
        "spans": None,
    }
    if CLOCK in rows:
        first, last = int(rows[CLOCK].iloc[0]), int(rows[CLOCK].iloc[-1])
        extent |= {
            "last_clock": last,
            "first": recipe.describe_clock(first),
            "last": recipe.describe_clock(last),
        }
    if CLOCK in rows and recipe.series_column:
        clocks = rows.groupby(recipe.series_column, observed=True)[CLOCK]
        extent["spans"] = {name: _spans(clock.to_numpy(), recipe.horizon) for name, clock in clocks}
    else:
        shutil.copyfile(dataset.folder / "trained.npy", folder / "trained.npy")
    return extent


def _spans(clock: np.ndarray, horizon: int) -> list[int]:
    """The first and last time of each stretch, in turn. The longest gaps that no label bridges part them."""
    gaps = np.diff(clock)
    longest = np.argsort(-gaps, kind="stable")[:_MOST_GAPS]
    before = np.sort(longest[gaps[longest] > (horizon + 1) * np.median(gaps)]) if len(gaps) else longest
    return clock[np.sort(np.concatenate([[0, len(clock) - 1], before, before + 1]))].tolist()


def _target(
    dataset: Dataset, target: int, result: OutOfFold, served: list[Fitted], folder: Path
) -> dict[str, Any]:
    recipe, labels = dataset.recipe, dataset.labels(target)
    folds: dict[int, dict[str, Any]] = {}
    for fitted in served:
        fold = fitted.fit.fold
        if fold.target != target:
            continue
        stem = f"models/target{target}-fold{fold.number}"
        if fold.number not in folds:
            encoder = f"{stem}-encoder.npz" if fold.encoder_file.exists() else None
            folds[fold.number] = {
                "encoder": encoder,
                "features": fold.names[len(dataset.names) :],
                "models": [],
            }
            if encoder:
                shutil.copyfile(fold.encoder_file, folder / encoder)
        file = f"{stem}-{fitted.fit.model}{fitted.path.suffix}"
        shutil.copyfile(fitted.path, folder / file)
        member = {"model": fitted.fit.model, "kind": fitted.kind, "file": file, "rounds": fitted.rounds}
        folds[fold.number]["models"].append(member | {"setup": fitted.fit.setup})
    known = ~np.isnan(labels)
    return {
        "name": recipe.targets[target].name,
        "weights": result.weights,
        "factors": result.factors,
        "exposure": result.exposure,
        "fallback": recipe.fit_fallback(recipe.targets[target], labels[known], dataset.rows()[known]),
        "folds": [folds[number] for number in sorted(folds)],
    }


def _out_of_fold(dataset: Dataset, results: Sequence[OutOfFold]) -> pd.DataFrame:
    """One row for each scored row. A class is given by its position, and for a class forecast each class
    has a column, in which the largest wins."""
    recipe, rows = dataset.recipe, dataset.rows()
    fold = np.zeros(len(rows), dtype=np.int8)
    for result in results:
        fold[result.rows] = result.fold
    position = (fold > 0).cumsum() - 1
    kept = [name for name in (*PLACE, *naming_columns(recipe), ID, CLOCK, WEIGHT) if name in rows]
    frame = rows.loc[fold > 0, kept].reset_index(drop=True)
    columns = {"_fold": fold[fold > 0]}
    for target, result in zip(recipe.targets, results, strict=True):
        named = {target.name: result.y}
        for model, forecast in result.forecasts.items():
            if model != NAIVE:
                named |= dict(zip(target.forecast_columns(model), forecast.T, strict=True))
        for name, values in named.items():
            columns[name] = np.full(len(frame), np.nan, dtype=values.dtype)
            columns[name][position[result.rows]] = values
    return pd.concat([frame, pd.DataFrame(columns, copy=False)], axis="columns")


def _drift_reference(dataset: Dataset, results: Sequence[OutOfFold]) -> dict[str, Any]:
    recipe, rows = dataset.recipe, dataset.rows()
    forecasts = {}
    for target, result in zip(recipe.targets, results, strict=True):
        forecasts[target.name] = np.full(len(rows), np.nan, dtype=np.float32)
        forecasts[target.name][result.rows] = result.forecasts[BLEND][:, -1]
    clock = rows[CLOCK].to_numpy() if CLOCK in rows else None
    return drift.reference(dataset.names, dataset.features(), forecasts, clock, recipe.day)
