"""The labelled rows and their label-free features, written once and memory-mapped by every fit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldcast.errors import DataError, JobError
from foldcast.features import compute_features
from foldcast.job import Job
from foldcast.leaks import check_causal, check_disguise
from foldcast.recipes import recipe_for
from foldcast.recipes.base import Recipe
from foldcast.rows import CLOCK, content_ids, describe_rows, key_order, take
from foldcast.snapshot import Snapshot, map_frame, write_frame

END, SCALE, SPARSE, PHASE, CONTENT = "_end", "_scale", "_sparse", "_phase", "_content"
POSITION = "_position"
MAX_ROWS = 2_000_000
"""Past this, rows whose labels overlap are scored at every second, fourth, … time step."""


@dataclass(frozen=True)
class Dataset:
    """A reference to the files. Rows are in key order."""

    folder: Path
    job: Job
    state: dict[str, Any]
    names: list[str]
    stride: int
    """A fit trains on the rows of one PHASE in this many."""
    notes: tuple[str, ...]

    @property
    def recipe(self) -> Recipe:
        return recipe_for(self.job, self.state)

    def features(self) -> np.ndarray:
        return np.load(self.folder / "features.npy", mmap_mode="r")

    def labels(self, target: int) -> np.ndarray:
        """Values or class positions, NaN where this target has no label."""
        return np.load(self.folder / "labels.npy", mmap_mode="r")[target]

    def model_labels(self, target: int) -> np.ndarray:
        """The labels as the models learn them."""
        recipe, labels = self.recipe, self.labels(target)
        return (
            labels
            if recipe.targets[target].classes
            else recipe.to_model(labels, self.rows()[SCALE].to_numpy())
        )

    def rows(self) -> pd.DataFrame:
        """`describe_rows`, with SCALE, SPARSE, PHASE, POSITION, the label's END, and a CONTENT hash."""
        return map_frame(self.folder / "rows.arrow")


def screened_in_order(recipe: Recipe, snapshot: Snapshot) -> tuple[pd.DataFrame, np.ndarray]:
    """All of a validated snapshot's rows in key order, and the positions of the good ones."""
    frame, good = snapshot.screened()
    order = key_order(recipe, frame)
    return take(frame, order, recipe.job.cores), np.flatnonzero(good[order])


def dataset_frame(dataset: Dataset, snapshot: Snapshot) -> tuple[pd.DataFrame, np.ndarray]:
    """The good rows that the dataset was built from, and the positions of its rows among them."""
    return take(*screened_in_order(dataset.recipe, snapshot)), dataset.rows()[POSITION].to_numpy()


def build_dataset(job: Job, snapshot: Snapshot, folder: Path) -> Dataset:
    """Compute labels and features from a validated snapshot, and check them for leaks."""
    everything, good = screened_in_order(recipe_for(job), snapshot)
    frame = take(everything, good, job.cores)
    recipe = recipe_for(job).learn(frame)
    if job.neutralise and any(target.classes for target in recipe.targets):
        raise JobError(f"{job.source}: neutralise applies to values, not classes. Remove it.")
    labels = recipe.labels(everything)
    del everything

    clock = recipe.clock(frame)
    end = clock if labels.end is None else labels.end[good]
    usable = ~np.isnan(labels.values).all(axis=1)[good]
    if job.train_until is not None and end is not None:
        usable &= end <= recipe.cut_off(job.train_until)
    count = int(usable.sum())
    if count < 4 * recipe.fold_count:
        raise DataError(
            f"{job.source}: only {count} of {len(frame):,} good rows have a label, too few for "
            f"{recipe.fold_count} folds. Check the labels, or add more history."
        )
    notes = list(labels.notes)
    every = 1
    if clock is not None and recipe.horizon and count > MAX_ROWS:
        every = 2 ** int(np.ceil(np.log2(count / MAX_ROWS)))
        usable &= clock // recipe.step % every == 0
        notes.append(f"Of {count:,} labelled rows, those of one time step in {every} are scored.")
    at = np.flatnonzero(usable)

    features = compute_features(recipe, frame, at)
    values = labels.values[good[at]]
    check_causal(recipe, frame, at, features)
    check_disguise(recipe, features, values)

    folder.mkdir(parents=True, exist_ok=True)
    frame = take(frame, at, job.cores)
    rows = describe_rows(recipe, frame)
    rows[SCALE] = 1.0 if features.scale is None else features.scale
    rows[SPARSE] = False if features.sparse is None else features.sparse
    rows[PHASE] = rows[CLOCK] // recipe.step // every if CLOCK in rows else 0
    rows[POSITION] = at
    if clock is None or not recipe.series_column:
        np.save(folder / "trained.npy", np.unique(content_ids(recipe, frame)))
    rows[CONTENT] = _row_hashes(features.values)
    if end is not None:
        rows[END] = end[at]
    np.save(folder / "features.npy", features.values)
    np.save(folder / "labels.npy", np.ascontiguousarray(values.T))
    write_frame(rows, folder / "rows.arrow")
    stride = max(1, recipe.stride(count) // every)
    return Dataset(folder, job, recipe.state, features.names, stride, tuple(notes))


def _row_hashes(values: np.ndarray) -> np.ndarray:
    """So that a fold's content can be keyed without gathering its rows."""
    bits = np.ascontiguousarray(values).view(np.uint32)
    factors = np.random.default_rng(0).integers(2**63, size=bits.shape[1], dtype=np.uint64) * 2 + 1
    return np.einsum("ij,j->i", bits, factors, dtype=np.uint64)
