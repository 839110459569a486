"""Models that are put beside the job's own on the leaderboard, and never served."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

import numpy as np

from foldcast.dataset import Dataset, dataset_frame
from foldcast.errors import JobError
from foldcast.files import remove
from foldcast.fingerprint import fingerprint
from foldcast.fitting import Fit, plan_fit
from foldcast.job import BOOSTERS, Job
from foldcast.jobfile import override
from foldcast.research import Rival
from foldcast.rows import without_labels
from foldcast.snapshot import Snapshot
from foldcast.splitting import Fold

NEURAL = ("lstm", "cnn")
_ALWAYS = (*BOOSTERS, "ridge")


@dataclass(frozen=True)
class Windows:
    """A reference to each dataset row's recent steps, flattened."""

    file: Path
    channels: int
    key: str


@dataclass(frozen=True)
class _WindowFold(Fold):
    """A fold whose models see each row's window in place of its features."""

    file: Path

    def x(self, part: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.asarray(np.load(self.file, mmap_mode="r")).take(self.array(part)[rows], axis=0)


def choose_rivals(job: Job, asked: Sequence[str]) -> list[str]:
    """The default rivals, then the job's, then those asked for."""
    names = list(dict.fromkeys([*_ALWAYS, *job.compare.models, *asked]))
    if unknown := [name for name in names if name not in (*_ALWAYS, *get_args(Rival))]:
        raise JobError(
            f"{job.source}: compare has no model {unknown[0]!r}. Choose from {', '.join(get_args(Rival))}."
        )
    if (neural := [name for name in names if name in NEURAL]) and not find_spec("torch"):
        raise JobError(
            f"{job.source}: {neural[0]} needs PyTorch, which is not installed. "
            "Install the neural extra: pip install 'foldcast[neural]'."
        )
    return [name for name in names if name not in job.models]


def write_windows(dataset: Dataset, snapshot: Snapshot) -> Windows:
    frame, at = dataset_frame(dataset, snapshot)
    windows = dataset.recipe.sequences(without_labels(dataset.recipe, frame), at)
    if windows is None:
        raise JobError(
            f"{dataset.job.source}: {' and '.join(NEURAL)} read a window of recent steps, which rows of the "
            f"{dataset.job.recipe} recipe do not have. Leave them out."
        )
    file = dataset.folder / "windows.npy"
    np.save(file, windows.reshape(len(windows), -1))
    return Windows(file, windows.shape[2], fingerprint(windows, windows.shape))


def plan_rival(fold: Fold, model: str, windows: Windows | None) -> Fit:
    if model in BOOSTERS:
        return plan_fit(fold, model)
    job = override(fold.plan.dataset.job, {"params": {"patience": 0}, "device": "cpu"})
    if model in NEURAL:
        assert windows, "write the windows first"
        pooled = replace(fold.plan.dataset, job=override(job, {"per_series": False}))
        key = fingerprint(fold.train_key, windows.key)
        fold = replace(fold, plan=replace(fold.plan, dataset=pooled), train_key=key)
        fit = plan_fit(_WindowFold(**vars(fold), file=windows.file), model)
        fit = replace(fit, setup=replace(fit.setup, native={"channels": windows.channels}))
    else:
        fit = plan_fit(fold, model, job)
    if not fit.forecast_file.exists():  # no model was kept that could forecast other rows
        remove(fit.folder)
    return fit
