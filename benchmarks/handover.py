"""Gives AutoGluon its best shot: foldcast's features and labels before its fit, and foldcast's finish after.

Neither step counts towards AutoGluon's time.
Usage: python -m benchmarks.handover JOB TEST FOLDER thinned|all
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from foldcast.dataset import PHASE, SCALE, SPARSE, Dataset, build_dataset
from foldcast.features import compute_features, reach
from foldcast.files import read_json, write_json
from foldcast.job import Job
from foldcast.jobfile import load_job
from foldcast.reading import read_rows
from foldcast.recipes import recipe_for
from foldcast.recipes.base import Recipe
from foldcast.rows import CLOCK, ID, WEIGHT, bad_rows, key_order, read_job_rows, row_ids, take
from foldcast.snapshot import Snapshot


def export(job: Job, test: Path, folder: Path, thinned: bool) -> None:
    """Write train.parquet, test.parquet and task.json. `thinned` keeps the share that a foldcast fit sees."""
    recipe = recipe_for(job)
    table = read_job_rows(recipe)
    snapshot, bad = Snapshot.of(table, folder / "snapshot"), bad_rows(recipe, table.frame)
    snapshot.mark(np.flatnonzero(bad), {})
    dataset = build_dataset(job, snapshot, folder / "dataset")
    recipe, rows = dataset.recipe, dataset.rows()
    good = take(table.frame, np.flatnonzero(~bad))
    new = read_rows(test, recipe.input_layout, job).frame

    if job.recipe == "tabular":  # AutoGluon does best with its own handling of categories and dates
        place = pd.Series(np.arange(len(good)), row_ids(recipe, good)).groupby(level=0).first()
        x = take(good, place[rows[ID]].to_numpy())[recipe.state["inputs"]]
        test_x = new[x.columns].assign(**{SCALE: 1.0})
    else:
        x, test_x = (
            pd.DataFrame(dataset.features(), columns=dataset.names),
            _test_features(dataset, good, new),
        )

    x = x.assign(**{name: rows[name] for name in (WEIGHT, SCALE, CLOCK) if name in rows})
    for number in range(len(recipe.targets)):
        x[f"_y{number}"], x[f"_label{number}"] = dataset.model_labels(number), dataset.labels(number)
    kept = ~rows[SPARSE] & (rows[PHASE] % (dataset.stride if thinned else 1) == 0)
    x[kept].to_parquet(folder / "train.parquet", index=False)
    test_x.to_parquet(folder / "test.parquet", index=False)
    task = {"classes": [len(target.classes) for target in recipe.targets], "state": recipe.state}
    write_json(folder / "task.json", task)


def finish(job: Job, folder: Path) -> pd.DataFrame:
    """AutoGluon's forecasts in the target's unit, with thresholds or a shrink fitted out of fold."""
    recipe = recipe_for(job, read_json(folder / "task.json")["state"])
    train, scale = pd.read_parquet(folder / "train.parquet"), pd.read_parquet(folder / "test.parquet")[SCALE]
    columns = {}
    for number, target in enumerate(recipe.targets):
        own = train.dropna(subset=f"_y{number}")
        held, forecast = (np.load(folder / f"{part}{number}.npy") for part in ("held", "forecast"))
        if not target.classes:
            held = recipe.from_model(held, own[SCALE].to_numpy())
            forecast = recipe.from_model(forecast, scale.fillna(own[SCALE].median()).to_numpy())
        factors = recipe.metric.fit_factors(own[f"_label{number}"].to_numpy(), held, own[WEIGHT].to_numpy())
        if target.width > 2:
            columns[target.name] = np.array(target.classes)[(forecast * factors).argmax(axis=1)]
            columns |= dict(zip(target.forecast_columns("prob"), forecast.T, strict=True))
        else:
            columns[target.name] = (forecast * factors)[:, -1]
    return pd.DataFrame(columns)


def _test_features(dataset: Dataset, history: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """In the test file's order. A bad row's are missing."""
    recipe = dataset.recipe
    sound = np.flatnonzero(~bad_rows(recipe, new))
    joined = pd.concat([new.take(sound), _context(recipe, history, new.take(sound))], ignore_index=True)
    joined = joined.astype(dict.fromkeys(new.select_dtypes("category"), "category"))
    order = key_order(recipe, joined)
    at = np.flatnonzero(order < len(sound))
    features = compute_features(recipe, take(joined, order), at)
    frame = pd.DataFrame(features.values, sound[order[at]], features.names)
    return frame.assign(**{SCALE: 1.0 if features.scale is None else features.scale}).reindex(new.index)


def _context(recipe: Recipe, history: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    before, after = recipe.clock(history), recipe.clock(new)
    assert before is not None and after is not None
    return history[(before >= after.min() - reach(recipe)) & (before < after.min())]


if __name__ == "__main__":
    export(load_job(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4] == "thinned")
