"""The seam between the one pipeline and what differs from recipe to recipe.

Frames hold rows under the layout's names. Time is an integer clock in a unit of the recipe's choosing.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from foldcast.errors import JobError
from foldcast.fingerprint import fingerprint
from foldcast.job import FoldKind, Job, Params, Section
from foldcast.jobfile import checked
from foldcast.metrics import METRICS, Metric
from foldcast.models.naive import constant_forecast
from foldcast.reading.layout import Layout, Table
from foldcast.rules import Rule

Arrays = dict[str, np.ndarray]
DAY = 86_400_000_000
"""A day on the clock of recipes with real times, which counts microseconds since 1970."""


@dataclass(frozen=True)
class Target:
    name: str
    classes: tuple[Any, ...] = ()
    """The labels as written; of two, the second is the positive one. Empty for a value."""

    @property
    def width(self) -> int:
        """The number of columns in a forecast."""
        return len(self.classes) or 1

    def forecast_columns(self, source: str) -> list[str]:
        """The names of a forecast's columns in a file, such as `Target_blend` or `label_5_prob_2`."""
        return [f"{self.name}_{source}_{label}" for label in self.classes] or [f"{self.name}_{source}"]


@dataclass(frozen=True)
class Labels:
    values: np.ndarray
    """(rows, targets), float64: the value, or the class's position. NaN where there is no label."""
    end: np.ndarray | None = None
    """The clock at which each row's labels are all known. None means at the row's own time."""
    notes: tuple[str, ...] = ()
    """Sentences for the training report."""


@dataclass(frozen=True)
class FeatureSet:
    names: list[str]
    values: np.ndarray
    """(rows, features), float32. NaN is missing."""
    scale: np.ndarray | None = None
    """A positive size for each row, handed to `to_model` and `from_model`."""
    cold: np.ndarray | None = None
    """Rows with too little history. The models still score them."""
    sparse: np.ndarray | None = None
    """Rows too empty to model. They are not trained on, and get the fallback."""


class Encoder(Protocol):
    """Features that depend on labels. They are fitted inside each training fold, once for all models."""

    def fit(
        self, x: np.ndarray, names: list[str], y: np.ndarray, target: Target, rows: pd.DataFrame
    ) -> tuple[Arrays, np.ndarray]:
        """What `apply` needs, and the training rows' new columns, computed without their own labels.

        `y` is what the models learn. The arrays must include `names`, the names of the new columns.
        """

    def apply(self, fitted: Arrays, x: np.ndarray) -> np.ndarray:
        """The new float32 columns for rows that were not trained on."""


class Recipe(ABC):
    """One kind of forecast. `state` is what `learn` took from the training rows; it is stored as JSON."""

    Options: ClassVar[type[Section]] = Section
    """The model of the job's `options`."""
    uses: ClassVar[tuple[str, ...]] = ()
    """Which of the job's assets, labels, target, categorical and exchange the recipe reads."""
    side_columns: ClassVar[tuple[str, ...]] = ()
    """Columns of the job's other files, which its `columns` may also map."""
    series_title: ClassVar[str] = "series"
    min_rows: ClassVar[int] = 100

    def __init__(self, job: Job, state: Mapping[str, Any] | None = None) -> None:
        for key in ("assets", "labels", "target", "categorical", "exchange"):
            if getattr(job, key) and key not in self.uses:
                raise JobError(f"{job.source}: the {job.recipe} recipe has no use for {key!r}. Remove it.")
        self.job = job
        self.options: Any = checked(self.Options, job.options, job.source, "options")
        self.state = dict(state or {})
        if job.per_series and not self.series_column:
            raise JobError(f"{job.source}: per_series needs a recipe with assets or products. Remove it.")

    # Reading and validating

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    @abstractmethod
    def label_columns(self) -> tuple[str, ...]:
        """Columns that may hold labels. Features never receive them."""

    @property
    def input_layout(self) -> Layout:
        """The layout of rows to predict, whose labels are optional and ignored.

        Where that equals `layout`, training and prediction share one parsed copy of the job's files.
        """
        labels = self.label_columns
        columns = (replace(c, required=False) if c.name in labels else c for c in self.layout.columns)
        return replace(self.layout, columns=tuple(columns))

    def complete(self, table: Table) -> Table:
        """The job's rows with whatever its other files add, such as labels, and a fingerprint of both."""
        return table

    @abstractmethod
    def rules(self, frame: pd.DataFrame) -> list[Rule]:
        """What every row must satisfy, on its own columns and on those of `measures`."""

    def measures(self, frame: pd.DataFrame) -> Arrays:
        """Derived columns that exist only for rules to test. The frame may hold bad rows."""
        return {}

    # Time

    time_column: str | None = None
    """The column of real times, if there is one. It is the clock unless `clock` is overridden."""

    def clock(self, frame: pd.DataFrame) -> np.ndarray | None:
        """Each good row's time as int64, or None where rows have no order."""
        if self.time_column is None:
            return None
        return frame[self.time_column].array.asi8

    def cut_off(self, until: int | date | datetime) -> int:
        """The last clock that the job's `train_until` admits."""
        if self.time_column is None or isinstance(until, int):
            need = "a date, such as 2024-06-30" if self.time_column else "rows with a time"
            raise JobError(f"{self.job.source}: train_until needs {need}. Change or remove it.")
        moment = int(pd.Timestamp(until).as_unit("us").asm8.view(np.int64))
        return moment if isinstance(until, datetime) else moment + DAY - 1

    def as_written(self, clock: int) -> np.datetime64 | float | None:
        """A clock as the layout's time or calendar column holds it, so that older files can be skipped."""
        return np.datetime64(clock, "us") if self.time_column else None

    def describe_clock(self, clock: int) -> str:
        return f"{np.datetime64(clock, 'us').astype('datetime64[s]')}Z" if self.time_column else str(clock)

    @property
    def day(self) -> int:
        """The length of a day on the clock."""
        return DAY

    @property
    def step(self) -> int:
        """The length of one time step on the clock."""
        return 1

    @property
    def horizon(self) -> int:
        """How many time steps a label looks ahead."""
        return 0

    @property
    def lookback(self) -> int:
        """How many time steps before a row its features read."""
        return 0

    # Training

    def learn(self, frame: pd.DataFrame) -> Self:
        """A recipe that knows these good rows' shape: their interval, series, columns or classes."""
        return self

    @property
    @abstractmethod
    def targets(self) -> list[Target]: ...

    @property
    @abstractmethod
    def metric_name(self) -> str: ...

    @cached_property
    def metric(self) -> Metric:
        return METRICS[self.metric_name]

    @property
    def task(self) -> str:
        """What consumers of the forecast expect. Only among many classes may one come or go."""
        shapes = [(t.name, min(t.width, 3), t.classes[1] if t.width == 2 else None) for t in self.targets]
        # The step is measured on the data, so it is rounded: jitter in the times makes no other task.
        ahead = (self.horizon, f"{self.step:.2g}") if self.horizon else None
        return fingerprint(self.job.recipe, self.metric_name, shapes, ahead)

    @abstractmethod
    def labels(self, frame: pd.DataFrame) -> Labels:
        """Labels for every row, sorted by key. Quarantined rows are there too, less their bad cells."""

    @abstractmethod
    def features(self, frame: pd.DataFrame, at: np.ndarray) -> FeatureSet:
        """Features of the rows at the ascending positions `at`, in a frame of good rows sorted by key.

        A row's features may depend only on rows at its own time and up to `lookback` steps before it.
        """

    series_column: str | None = None
    """The text column that names a row's asset or product."""
    id_column: str | None = None
    """A column that names rows without being their key, so that rows to predict may lack it."""
    group_column: str | None = None
    """A column whose equal values must stay in one fold."""

    def series_names(self) -> dict[str, str]:
        """Names for reports, by the series column's value."""
        return {}

    def weights(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's weight in training and in the score."""
        return np.ones(len(frame))

    def emphasis(self, scale: np.ndarray) -> np.ndarray | float:
        """A further factor on the weights of one fold's training rows, from their scale."""
        return 1.0

    def stride(self, rows: int) -> int:
        """Train on every n-th time step, where neighbouring labels overlap. Use a power of two."""
        return 1

    @property
    def fold_kind(self) -> FoldKind:
        return "purged"

    @property
    def fold_count(self) -> int:
        return self.job.folds.k or 5

    @abstractmethod
    def params(self, model: str, rows: int, features: int) -> Params:
        """Defaults for one model, given the size of its training set."""

    def native(self, model: str) -> dict[str, Any]:
        """Defaults in one library's own words."""
        return {}

    @property
    def native_categories(self) -> list[str]:
        """Features that hold category codes for CatBoost to handle in its own way."""
        return []

    @property
    def encoder(self) -> Encoder | None:
        return None

    centred: bool = False
    """Whether to take each training fold's mean out of the target, where a drift does not last."""
    fits_factors: bool = True
    """Whether the metric's class thresholds or shrink are fitted."""

    @property
    def blend_method(self) -> str:
        return self.job.blend

    def to_model(self, y: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """The values that the models learn. Not applied to classes."""
        return y

    def from_model(self, forecast: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """The models' forecasts, back in the target's unit."""
        return forecast

    # Predicting

    def fit_fallback(self, target: Target, y: np.ndarray, rows: pd.DataFrame) -> Any:
        """What `fallback` needs, as JSON, from training labels and their rows' key and series columns."""
        return [0.0] if self.centred else constant_forecast(y, None, len(target.classes)).tolist()

    def fallback(self, fitted: Any, rows: pd.DataFrame) -> np.ndarray:
        """A finite forecast, (rows, width), for rows that are bad or sparse. Any cell may be missing."""
        return np.tile(fitted, (len(rows), 1))

    @property
    def submission_keys(self) -> tuple[str, ...]:
        """The key columns of a competition's submission. Empty means the echo columns."""
        return ()

    # Comparing

    def sequences(self, frame: pd.DataFrame, at: np.ndarray) -> np.ndarray | None:
        """For neural models: the past of the rows `at`, as float32 (rows, steps, channels) of unit scale."""
        return None

    def prices(self, frame: pd.DataFrame) -> np.ndarray | None:
        """The price at which each good row can be traded, where the forecast is of a return."""
        return None

    def variants(self) -> dict[str, dict[str, Any]]:
        """Overrides of the job that are worth comparing, by name."""
        return {}

    # Getting started

    @classmethod
    @abstractmethod
    def simulate(cls, folder: Path, rows: int | None = None, seed: int = 0) -> dict[str, Any]:
        """Write about `rows` simulated training rows, and return the job's settings for them.

        Later or held-out rows go, without labels, to `test` (a file or folder of that stem), and their
        labels and weights to `truth.parquet`. The default size suits a quick demo.
        """

    @classmethod
    @abstractmethod
    def suggest(cls, sample: pd.DataFrame, path: Path) -> dict[str, Any] | None:
        """Further job settings, if these first rows of `path` look like this recipe's data."""
