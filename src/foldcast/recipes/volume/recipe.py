from dataclasses import replace
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self, get_args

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
from foldcast.recipes.ridge import RidgeForecasts
from foldcast.recipes.volume import layout as layouts
from foldcast.recipes.volume.fallback import constants, fit_constants
from foldcast.recipes.volume.features import (
    LEVEL,
    LOOKBACK,
    USUAL,
    history_features,
    log_shares,
    shape_features,
    wavelet_features,
)
from foldcast.recipes.volume.layout import FEWEST_SLOTS, ID, PRODUCT, TARGET, slots_of
from foldcast.recipes.volume.missing import describe_gaps, interpolated
from foldcast.rules import Rule, Within, present

Missing = Literal["trees", "interpolate", "drop"]

_PRODUCT_CODE = "product"
_CHUNK_ROWS = 5_000
_TRAINING_ROWS = 100_000


class Options(Section):
    missing: Missing = "trees"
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
    encoder = RidgeForecasts(lambda y: {"linear_forecast": y}, penalty=30, code=_PRODUCT_CODE)

    @property
    def input_layout(self) -> Layout:
        return layouts.mornings(self.state.get("slots"))

    def complete(self, table: Table) -> Table:
        days.check_cut_off(self.job, table.frame)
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
                f"{self.job.origin}: no {TARGET} column. Name the labels' file in the job, such as "
                "`labels: training_output.csv`."
            )
        return replace(table, notes=(*table.notes, describe_gaps(table.frame[slots])))

    def rules(self, frame: pd.DataFrame) -> list[Rule]:
        spoilt = (name for name in slots_of(frame) if _is_bad(frame[name].to_numpy()).any())
        return [
            *present((ID, PRODUCT)),
            *days.DATE_RULES,
            Within("Every slot is finite and not negative, or empty", "bad_slots", high=0),
            *(Within(f"{name} is finite and not negative", name, low=0) for name in spoilt),
            Within(f"{TARGET} is finite and not negative", TARGET, low=0),
        ]

    def measures(self, frame: pd.DataFrame) -> Arrays:
        bad = np.zeros(len(frame))
        for name in slots_of(frame):
            bad += _is_bad(frame[name].to_numpy())
        return days.date_measures(frame) | {"bad_slots": bad}

    def clock(self, frame: pd.DataFrame) -> np.ndarray:
        return days.day_numbers(frame[DATE].to_numpy())

    def cut_off(self, until: int | date | datetime) -> int:
        return days.last_day(self.job, until)

    def as_written(self, clock: int) -> float:
        return days.written_day(clock)

    def describe_clock(self, clock: int) -> str:
        return days.describe_day(clock)

    def learn(self, frame: pd.DataFrame) -> Self:
        empty = frame[slots_of(frame)].isna().mean()
        # A slot that is never filled says nothing, whatever the strategy.
        kept = empty <= self.options.drop_above if self.options.missing == "drop" else empty < 1
        if kept.sum() < FEWEST_SLOTS:
            raise DataError(
                f"{self.job.origin}: only {kept.sum()} of {len(kept)} slots are filled enough, and "
                f"{FEWEST_SLOTS} are needed. Check the data, or raise options.drop_above."
            )
        state = {"slots": list(kept.index[kept]), "products": sorted(frame[PRODUCT].unique())}
        return type(self)(self.job, state)

    def labels(self, frame: pd.DataFrame) -> Labels:
        target, slots = frame[[TARGET]].to_numpy(), slots_of(frame)
        notes = [f"{describe_gaps(frame[slots])} Strategy: {self.options.missing}."]
        if dropped := [name for name in slots if name not in self.state["slots"]]:
            notes.append(f"Slots dropped as too often empty: {', '.join(dropped)}.")
        if zeros := np.count_nonzero(target == 0):
            notes.append(
                f"Rows whose {TARGET} is 0: {zeros:,}. MAPE is undefined there, so they are neither "
                "trained on nor scored."
            )
        return Labels(np.where(target > 0, target, np.nan), notes=tuple(notes))

    def features(self, frame: pd.DataFrame, at: np.ndarray) -> FeatureSet:
        day = self.clock(frame)
        first, last = np.searchsorted(day, [day[at[0]] - LOOKBACK, day[at[-1]] + 1])
        frame, day, at = frame[first:last], day[first:last], at - first
        chunks = [
            self._shape(frame[start : start + _CHUNK_ROWS]) for start in range(0, len(frame), _CHUNK_ROWS)
        ]
        columns = {name: np.concatenate([chunk.pop(name) for chunk in chunks]) for name in list(chunks[0])}
        product = frame[PRODUCT].array
        columns |= dict(history_features(columns, product.codes, day))
        code = pd.Index(self.state["products"]).get_indexer(product.categories)[product.codes]
        columns[_PRODUCT_CODE] = np.where(code < 0, np.nan, code)
        level = columns[LEVEL][at]
        return FeatureSet(
            list(columns),
            np.stack(list(columns.values()), axis=1, dtype=np.float32)[at],
            scale=len(self.state["slots"]) * np.exp(np.nan_to_num(level)),
            cold=np.isnan(columns[USUAL][at]),
            sparse=np.isnan(level),
        )

    def stride(self, rows: int) -> int:
        return 2 ** int(np.log2(max(1, rows / _TRAINING_ROWS)))

    def params(self, model: str, rows: int, features: int) -> Params:
        # The linear forecast carries most of the signal, so every tree sees it, finely binned.
        return Params(
            rounds=80 if rows < 50_000 else 50,
            learning_rate=(0.08 if rows < 50_000 else 0.12) * (1.5 if model == "catboost" else 1),
            depth=int(np.clip(np.log2(max(1, rows) / 1_200), 2, 5)),
            leaf_rows=int(np.clip(rows // 200, 5, 200)),
            column_share=1,
            bins=255 if rows < 50_000 else 128,
        )

    def to_model(self, y: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return np.log(y / scale)

    def from_model(self, forecast: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return np.exp(forecast) * scale[:, None]

    def fit_fallback(self, target: Target, y: np.ndarray, rows: pd.DataFrame) -> Any:
        return fit_constants(y, rows[PRODUCT], rows[SPARSE].to_numpy())

    def fallback(self, fitted: Any, rows: pd.DataFrame) -> np.ndarray:
        return constants(fitted, rows[PRODUCT])[:, None]

    def sequences(self, frame: pd.DataFrame, at: np.ndarray) -> np.ndarray:
        volumes = self._volumes(frame.take(at))
        channels = np.nan_to_num(log_shares(interpolated(volumes))), np.isnan(volumes)
        return np.stack([channel.T for channel in channels], axis=-1, dtype=np.float32)

    def variants(self) -> dict[str, dict[str, Any]]:
        others = (name for name in get_args(Missing) if name != self.options.missing)
        wavelets = not self.options.wavelets
        return {name: {"options": {"missing": name}} for name in others} | {
            "wavelets" if wavelets else "no_wavelets": {"options": {"wavelets": wavelets}}
        }

    @classmethod
    def simulate(cls, folder: Path, rows: int | None = None, seed: int = 0) -> dict[str, Any]:
        from foldcast.recipes.volume.simulate import write_days

        return write_days(folder, rows or 10_000, seed)

    @classmethod
    def suggest(cls, sample: pd.DataFrame, path: Path) -> dict[str, Any] | None:
        return layouts.suggest(sample, path)

    def _volumes(self, frame: pd.DataFrame) -> np.ndarray:
        return np.ascontiguousarray(frame[self.state["slots"]].to_numpy().T)

    def _shape(self, frame: pd.DataFrame) -> Arrays:
        volumes = self._volumes(frame)
        volumes = np.where(np.mean(~np.isnan(volumes), axis=0) < self.options.min_filled, np.nan, volumes)
        if self.options.missing == "interpolate":
            volumes = interpolated(volumes)
        return dict(
            chain(shape_features(volumes), wavelet_features(volumes) if self.options.wavelets else ())
        )


def _is_bad(volume: np.ndarray) -> np.ndarray:
    return (volume < 0) | (volume == np.inf)
