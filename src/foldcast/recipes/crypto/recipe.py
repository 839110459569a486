from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from foldcast.errors import DataError
from foldcast.job import Job, Params, Section, without_secrets
from foldcast.reading import read_table
from foldcast.reading.layout import FILE, UNREADABLE, Table
from foldcast.recipes.base import Arrays, FeatureSet, Labels, Recipe, Target
from foldcast.recipes.crypto import layout as layouts
from foldcast.recipes.crypto.features import LOOKBACK, Bars, bar_features
from foldcast.recipes.crypto.grid import Grid
from foldcast.recipes.crypto.labels import residual_returns
from foldcast.recipes.crypto.simulate import write_market
from foldcast.rules import AtLeast, Rule, Within, finite, present

TIME, ASSET, TARGET = "timestamp", "Asset_ID", "Target"
PRICES = ("Open", "High", "Low", "Close")
MAX_ASSETS = 2_000
MAX_GRID_CELLS = 200_000_000
_TRAINING_ROWS = 1_000_000
_PLENTY_ROWS = 100_000
_SAME_TARGET = 0.9
"""The correlation above which a given Target is taken for the recipe's own."""
_CLIP = 3.0
_SEQUENCE_BARS = 32
_CHANNELS = ("residual_1", "market_1", "volume_1", "close_position_1")


class Options(Section):
    horizon: int = Field(16, ge=2)
    """The target is the return from the next bar's close to the close this many bars on."""
    beta_window: int = Field(3750, ge=2)
    """The bars over which the target's β is measured."""


class Crypto(Recipe):
    Options = Options
    uses = ("assets", "exchange")
    side_columns = ("Weight", "Asset_Name")
    series_title = "asset"
    min_rows = 500
    layout = layouts.BARS
    label_columns = (TARGET,)
    time_column = TIME
    series_column = ASSET
    metric_name = "correlation"
    targets = [Target(TARGET)]  # noqa: RUF012
    submission_keys = ("group_num", "row_id")
    centred = True
    lookback = LOOKBACK

    def __init__(self, job: Job, state: Mapping[str, Any] | None = None) -> None:
        super().__init__(job, state)
        self._weights: dict[str, float] = self.state.get("weights", {})

    def complete(self, table: Table) -> Table:
        assets = len(table.frame[ASSET].cat.categories)
        if assets > MAX_ASSETS:
            raise DataError(
                f"{self.job.origin}: {assets:,} assets, and the limit is {MAX_ASSETS:,}. "
                "Split the job, or if "
                f"the wrong column was taken for the asset, name the right one under columns: {ASSET}."
            )
        times = table.frame[TIME].nunique() if len(table.frame) * assets > MAX_GRID_CELLS else 0
        if times * assets > MAX_GRID_CELLS:
            raise DataError(
                f"{self.job.origin}: {times:,} times × {assets:,} assets; the limit is {MAX_GRID_CELLS:,} "
                "cells. Use longer bars, fewer assets or less history, and give all assets the same times."
            )
        if not self.job.assets:
            return table
        listed = self._listed_assets()
        return replace(table, fingerprint=f"{table.fingerprint}+{listed.fingerprint}")

    def rules(self, frame: pd.DataFrame) -> list[Rule]:
        return [
            *present((TIME, ASSET, *PRICES, "Volume")),
            *(Within(f"{name} is positive and finite", name, low=0, strict=True) for name in PRICES),
            *(Within(f"{n} is finite and not negative", n, low=0) for n in ("Volume", "Count", "VWAP")),
            *finite((TARGET, "group_num", "row_id")),
            *(AtLeast(f"High is at least {name}", "High", name) for name in ("Open", "Close")),
            *(AtLeast(f"{name} is at least Low", name, "Low") for name in ("Open", "Close")),
            Within("The time is on the bars' regular grid", "seconds_off_grid", high=0, blames=(TIME,)),
        ]

    def measures(self, frame: pd.DataFrame) -> Arrays:
        distance = self.grid(frame).seconds_off(_times(frame))
        return {"seconds_off_grid": np.where(frame[TIME].array.isna(), np.nan, distance)}

    def grid(self, frame: pd.DataFrame) -> Grid:
        if "grid" in self.state:
            return Grid(**self.state["grid"])
        timed = frame[TIME].notna().to_numpy()
        return Grid.infer(_times(frame)[timed], frame[ASSET].cat.codes.to_numpy()[timed])

    @property
    def step(self) -> int:
        return self.state["grid"]["interval"]

    @property
    def horizon(self) -> int:
        return self.options.horizon

    def learn(self, frame: pd.DataFrame) -> Self:
        assets = sorted(frame[ASSET].unique())
        state = {"grid": asdict(self.grid(frame)), "weights": dict.fromkeys(assets, 1.0), "names": {}}
        if self.job.assets:
            listed = self._listed_assets().frame.set_index(ASSET)
            if missing := [asset for asset in assets if asset not in listed.index]:
                raise DataError(
                    f"{without_secrets(self.job.assets)}: no Weight for {', '.join(missing[:10])}. "
                    "Add a row for each asset in the data, or remove `assets` to weigh them all equally."
                )
            listed = listed.loc[assets]
            state["weights"] = listed["Weight"].to_dict()
            state["names"] = listed["Asset_Name"].dropna().to_dict() if "Asset_Name" in listed else {}
        return type(self)(self.job, state)

    def series_names(self) -> dict[str, str]:
        return self.state.get("names", {})

    def weights(self, frame: pd.DataFrame) -> np.ndarray:
        asset, weights = self._assets(frame)
        return weights[asset]

    def labels(self, frame: pd.DataFrame) -> Labels:
        placed = np.flatnonzero(frame[TIME].notna() & frame[ASSET].notna())
        time = _times(frame)[placed]
        is_new = np.diff(time, prepend=time[0] - 1) > 0
        row, times = is_new.cumsum() - 1, time[is_new]
        future = times[-1] + self.step * np.arange(1, self.horizon + 1)
        end = np.zeros(len(frame), dtype=np.int64)
        end[placed] = np.append(times, future)[row + self.horizon]
        if TARGET not in frame or not frame[TARGET].count():
            return self._derived(frame, placed, row, end)
        given = Labels(frame[[TARGET]].to_numpy(), end, ("The Target column is used as given.",))
        bare = (frame.groupby(FILE, observed=True)[TARGET].transform("count") == 0).to_numpy()
        if not bare.any():
            return given
        derived = self._derived(frame, placed, row, end).values
        if not frame[TARGET].corr(pd.Series(derived[:, 0])) > _SAME_TARGET:
            note = f"{bare.sum():,} rows in files without a Target are not trained on: yours is custom."
            return replace(given, notes=(*given.notes, note))
        note = f"For {bare.sum():,} rows in files without one it is derived; the two agree where both exist."
        return Labels(np.where(bare[:, None], derived, given.values), end, (*given.notes, note))

    def _derived(self, frame: pd.DataFrame, placed: np.ndarray, row: np.ndarray, end: np.ndarray) -> Labels:
        """`row` is the grid row of each of the `placed` positions."""
        asset, weights = self._assets(frame)
        asset = asset[placed]
        close = np.full((row[-1] + 1, len(weights)), np.nan, order="F")
        close[row, asset] = frame["Close"].to_numpy()[placed]
        target, unhedged = residual_returns(close, weights, self.horizon, self.options.beta_window)
        values = np.full((len(frame), 1), np.nan)
        values[placed, 0] = target[row, asset]
        if len(self._weights) == 1:
            return Labels(values, end, ("With a single asset the target is its plain return.",))
        note = (
            f"β is 0 for {unhedged[row, asset].mean():.1%} of rows, whose target is the plain return: "
            f"β needs {self.options.beta_window:,} bars in a row."
        )
        return Labels(values, end, (note,))

    def features(self, frame: pd.DataFrame, at: np.ndarray) -> FeatureSet:
        asset, weights = self._assets(frame)
        columns = (frame[name].to_numpy() for name in (*PRICES, "Volume"))
        bars = Bars(self.grid(frame).steps(_times(frame)), asset, *columns)
        return bar_features(bars, at, weights * (len(self._weights) > 1), self.job.cores)

    def emphasis(self, scale: np.ndarray) -> np.ndarray:
        """Volatile rows decide the correlation, so they count for more than their scaled targets suggest."""
        return np.minimum(scale / np.median(scale), 4.0)

    def stride(self, rows: int) -> int:
        overlap = min(self.horizon / 2, rows / _PLENTY_ROWS)
        return 2 ** int(np.ceil(np.log2(max(1, overlap, rows / _TRAINING_ROWS))))

    def params(self, model: str, rows: int, features: int) -> Params:
        return Params(
            rounds=50,
            learning_rate=0.12 if model == "catboost" else 0.07,
            depth=5,
            leaf_rows=max(20, rows // 300),
            column_share=0.25,
            l2=100,
            bins=32,
        )

    def to_model(self, y: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return np.clip(y / (scale * self.horizon**0.5), -_CLIP, _CLIP)

    def from_model(self, forecast: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return forecast * (scale * self.horizon**0.5)[:, None]

    def sequences(self, frame: pd.DataFrame, at: np.ndarray) -> np.ndarray:
        features = self.features(frame, np.arange(len(frame)))
        channels = np.nan_to_num(features.values[:, [features.names.index(name) for name in _CHANNELS]])
        previous = (
            pd.Series(np.arange(len(frame))).groupby(frame[ASSET].cat.codes.to_numpy()).shift(fill_value=-1)
        )
        # Position -1 is an empty bar that comes before itself.
        before, channels = np.append(previous, -1), np.vstack([channels.clip(-5, 5), 0 * channels[:1]])
        rows = [at]
        for _ in range(_SEQUENCE_BARS - 1):
            rows.append(before[rows[-1]])
        return channels[np.column_stack(rows[::-1])]

    def prices(self, frame: pd.DataFrame) -> np.ndarray:
        return frame["Close"].to_numpy()

    def variants(self) -> dict[str, dict[str, Any]]:
        return {"per asset": {"per_series": True}, "half neutralised": {"neutralise": 0.5}}

    @classmethod
    def simulate(cls, folder: Path, rows: int | None = None, seed: int = 0) -> dict[str, Any]:
        return write_market(folder, rows or 120_000, seed=seed)

    @classmethod
    def suggest(cls, sample: pd.DataFrame, path: Path) -> dict[str, Any] | None:
        return layouts.suggest(sample, path)

    def _assets(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's asset number, and each number's weight. An asset unseen in training weighs nothing."""
        column = frame[ASSET].array
        names = column.categories.tolist()
        weights = self._weights | {name: 0.0 for name in names if name not in self._weights}
        number = {name: position for position, name in enumerate(weights)}
        numbers = np.array([number[name] for name in names], dtype=np.int16)
        return numbers[column.codes], np.array(list(weights.values()))

    def _listed_assets(self) -> Table:
        path = without_secrets(str(self.job.assets))
        table = read_table([str(self.job.assets)], layouts.ASSETS, self.job)
        listed = table.frame
        wrong = ~listed["Weight"].between(0, np.inf, "neither") | listed[UNREADABLE].notna()
        wrong |= listed[ASSET].duplicated()
        if wrong.any():
            raise DataError(
                f"{path}: asset {listed[ASSET][wrong].iloc[0]} needs one positive Weight. Mend its row."
            )
        return table


def _times(frame: pd.DataFrame) -> np.ndarray:
    return frame[TIME].array.asi8
