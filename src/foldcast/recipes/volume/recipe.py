from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from foldcast.dataset import SPARSE
from foldcast.errors import DataError
from foldcast.job import Params, Section
from foldcast.reading.layout import Layout, Table
from foldcast.recipes import days
from foldcast.recipes.base import Arrays, FeatureSet, Labels, Recipe, Target
from foldcast.recipes.days import DATE
from foldcast.recipes.joining import join_labels
from foldcast.recipes.volume import layout as layouts
from foldcast.recipes.volume.features import LOOKBACK, shape_features
from foldcast.recipes.volume.layout import FEWEST_SLOTS, ID, PRODUCT, TARGET, slots_of
from foldcast.recipes.volume.missing import describe_gaps, interpolated
from foldcast.rules import Rule, Within, present


class Options(Section):
    missing: Literal["trees", "interpolate", "drop"] = "trees"
    """Leave empty slots to the trees, interpolate them along the day, or drop slots that are often empty."""
    drop_above: float = Field(0.05, ge=0, lt=1)
    """With missing: drop, a slot goes if it is empty in more than this share of the training rows."""
    min_filled: float = Field(0.1, ge=0, le=1)
    """A row with a smaller share of its slots filled gets the fallback."""
    wavelets: bool = False
    """Add features from a wavelet transform of each morning."""


class Volume(Recipe):
    Options = Options
    uses = ("labels",)
    series_title = "product"
    layout = layouts.mornings()
    label_columns = (TARGET,)
    series_column = PRODUCT
    group_column = DATE
    metric_name = "mape"
    targets = [Target(TARGET)]  # noqa: RUF012
    submission_keys = (ID,)
    lookback = LOOKBACK
    day = 1

    @property
    def input_layout(self) -> Layout:
        return layouts.mornings(self.state.get("slots"))

    def complete(self, table: Table) -> Table:
        slots = slots_of(table.frame)
        if len(slots) < FEWEST_SLOTS:
            raise DataError(
                f"{self.job.origin}: {len(slots)} columns are slots, and at least {FEWEST_SLOTS} are needed. "
                "Name each slot's column by its time of day, such as 09:30:00."
            )
        if self.job.labels:
            table = join_labels(table, self.job, layouts.ID_COLUMN, layouts.TARGET_COLUMN)
        elif TARGET not in table.frame:
            raise DataError(
                f"{self.job.origin}: no {TARGET} column. Name the file of {ID} and {TARGET} in the job, such as "
                "`labels: training_output.csv`."
            )
        return replace(table, notes=(*table.notes, describe_gaps(table.frame[slots])))

    def rules(self, frame: pd.DataFrame) -> list[Rule]:
        return [
            *present((ID, PRODUCT)),
            *days.DATE_RULES,
            Within("Every slot is finite and not negative, or empty", "bad_slots", high=0),
            Within(f"{TARGET} is finite and not negative", TARGET, low=0),
        ]

    def measures(self, frame: pd.DataFrame) -> Arrays:
        bad = np.zeros(len(frame))
        for name in slots_of(frame):
            volume = frame[name].to_numpy()
            bad += (volume < 0) | (volume == np.inf)
        return days.date_measures(frame) | {"bad_slots": bad}

    def clock(self, frame: pd.DataFrame) -> np.ndarray:
        return days.day_numbers(frame[DATE].to_numpy())

    def cut_off(self, until: int | date | datetime) -> int:
        return days.last_day(self.job, until)

    def describe_clock(self, clock: int) -> str:
        return days.describe_day(clock)

    def learn(self, frame: pd.DataFrame) -> Self:
        return type(self)(self.job, {"slots": slots_of(frame)})

    def labels(self, frame: pd.DataFrame) -> Labels:
        target = frame[[TARGET]].to_numpy()
        return Labels(np.where(target > 0, target, np.nan))

    def features(self, frame: pd.DataFrame, at: np.ndarray) -> FeatureSet:
        shape = shape_features(frame[self.state["slots"]].to_numpy()[at])
        values = np.array(list(shape.values()), dtype=np.float32).T.copy()
        return FeatureSet(
            list(shape), values, scale=np.exp(np.nan_to_num(shape["level"])), sparse=np.isnan(shape["level"])
        )

    def params(self, model: str, rows: int, features: int) -> Params:
        return Params(rounds=100, depth=4, bins=64)

    def to_model(self, y: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return np.log(y / scale)

    def from_model(self, forecast: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return np.exp(forecast) * scale[:, None]

    @classmethod
    def simulate(cls, folder: Path, rows: int | None = None, seed: int = 0) -> dict[str, Any]:
        from foldcast.recipes.volume.simulate import write_days

        return write_days(folder, rows or 10_000, seed)

    @classmethod
    def suggest(cls, sample: pd.DataFrame, path: Path) -> dict[str, Any] | None:
        return layouts.suggest(sample, path)
