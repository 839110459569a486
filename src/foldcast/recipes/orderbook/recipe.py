from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from foldcast.job import FoldKind, Params, Section
from foldcast.reading.layout import Layout, Table
from foldcast.reading.naming import plain
from foldcast.recipes import days
from foldcast.recipes.base import Arrays, FeatureSet, Labels, Recipe, Target
from foldcast.recipes.days import DATE
from foldcast.recipes.orderbook import layout as book
from foldcast.recipes.orderbook.features import LOOKBACK, book_features, book_sequences
from foldcast.recipes.orderbook.labels import directions, reconciled
from foldcast.recipes.orderbook.layout import AMOUNTS, MID, PRICES, SYMBOL, TIME
from foldcast.recipes.orderbook.sessions import DAY, Sessions, usual_step
from foldcast.recipes.ridge import RidgeForecasts
from foldcast.rules import OneOf, Rule, Within, finite, present

CLASSES = (book.DOWN, book.FLAT, book.UP)
# For the same time spent forecasting, LightGBM affords the fewest trees and CatBoost the most.
_TREES: dict[str, dict[str, Any]] = {
    "lightgbm": {"rounds": 16, "learning_rate": 0.25, "depth": 6, "leaves": 20, "column_share": 0.4},
    "xgboost": {"rounds": 38, "learning_rate": 0.18, "depth": 5, "column_share": 0.25},
    "catboost": {"rounds": 45, "learning_rate": 0.27, "depth": 5, "column_share": 0.2},
}


class Options(Section):
    thresholds: dict[Annotated[int, Field(ge=1)], Annotated[float, Field(ge=0)]] = Field(
        book.THRESHOLDS, min_length=1
    )
    """The horizons in rows, each with the largest move of the mid-price that counts as flat."""
    method: Literal["purged", "classic"] = "purged"
    """classic is shuffled folds, a plain mean and the likeliest class. Its score is leaky."""


def _outcomes(y: np.ndarray) -> Arrays:
    down, up = 1.0 * (y == book.DOWN), 1.0 * (y == book.UP)
    return {"linear_down": down, "linear_up": up, "linear_direction": up - down, "linear_move": up + down}


class OrderBook(Recipe):
    Options = Options
    series_title = "symbol"
    min_rows = 500
    series_column = SYMBOL
    metric_name = "macro_f1"
    lookback = LOOKBACK
    day = DAY
    encoder = RidgeForecasts(_outcomes, penalty=1_000)

    @cached_property
    def layout(self) -> Layout:
        return book.snapshots(self.label_columns)

    @cached_property
    def label_columns(self) -> tuple[str, ...]:
        return tuple(map(book.label_name, sorted(self.options.thresholds)))

    @cached_property
    def targets(self) -> list[Target]:
        return [Target(name, CLASSES) for name in self.label_columns]

    def complete(self, table: Table) -> Table:
        days.check_cut_off(self.job, table.frame)
        return table

    def rules(self, frame: pd.DataFrame) -> list[Rule]:
        return [
            *days.DATE_RULES,
            *present((TIME, SYMBOL, *PRICES, *AMOUNTS)),
            *finite(PRICES),
            *(Within(f"{name} is finite and not negative", name, low=0) for name in AMOUNTS),
            Within(
                "The best bid is not above the best ask, where both sides have orders",
                "bid_over_ask",
                high=0,
                blames=(book.BIDS[0], book.ASKS[0], MID),
            ),
            *(OneOf(f"{name} is 0, 1 or 2", name, CLASSES) for name in self.label_columns),
        ]

    def measures(self, frame: pd.DataFrame) -> Arrays:
        best = (book.BIDS, book.ASKS, book.BID_SIZES, book.ASK_SIZES)
        bid, ask, bid_size, ask_size = (frame[names[0]].to_numpy() for names in best)
        crossed = (bid > ask) & (bid_size > 0) & (ask_size > 0)
        excess = np.subtract(bid, ask, out=np.zeros(len(frame)), where=crossed)
        return days.date_measures(frame) | {"bid_over_ask": excess}

    def clock(self, frame: pd.DataFrame) -> np.ndarray:
        seconds = frame[TIME].to_numpy()
        since_midnight = np.rint(np.where(np.isfinite(seconds), seconds, 0) * 1000).astype(np.int64)
        return days.day_numbers(frame[DATE].to_numpy()) * DAY + since_midnight

    def cut_off(self, until: int | date | datetime) -> int:
        return (days.last_day(self.job, until) + 1) * DAY - 1

    def as_written(self, clock: int) -> float:
        return days.written_day(clock // DAY)

    def describe_clock(self, clock: int) -> str:
        time = datetime.min + timedelta(milliseconds=clock % DAY)
        return f"{days.describe_day(clock // DAY)} {time:%H:%M:%S}"

    @property
    def step(self) -> int:
        return self.state["step"]

    @property
    def horizon(self) -> int:
        return max(self.options.thresholds)

    def learn(self, frame: pd.DataFrame) -> Self:
        return type(self)(self.job, {"step": usual_step(frame[SYMBOL].array.codes, self.clock(frame))})

    def sessions(self, frame: pd.DataFrame) -> Sessions:
        return Sessions.of(frame[SYMBOL].array.codes, self.clock(frame), self.step)

    def labels(self, frame: pd.DataFrame) -> Labels:
        placed = np.flatnonzero(frame[[DATE, TIME, SYMBOL]].notna().all(axis=1))
        sessions = self.sessions(frame[[DATE, TIME, SYMBOL]].take(placed))
        rows, session = placed[sessions.order], sessions.number
        mid = frame[MID].to_numpy()[rows]
        values = np.full((len(frame), len(self.targets)), np.nan)
        notes = []
        for column, (horizon, threshold) in enumerate(sorted(self.options.thresholds.items())):
            name = book.label_name(horizon)
            given = frame[name].to_numpy()[rows] if name in frame else np.full(len(rows), np.nan)
            values[rows, column], note = reconciled(
                name, given, directions(mid, session, horizon, threshold), session
            )
            notes.append(note)
        # Where rows are missing, the label's last row comes later than the horizon says.
        last = np.searchsorted(session, session, side="right") - 1
        furthest = sessions.clock[np.minimum(np.arange(len(rows)) + self.horizon, last)]
        end = np.zeros(len(frame), dtype=np.int64)
        end[rows] = np.maximum(furthest, sessions.clock + self.horizon * self.step)
        return Labels(values, end, tuple(notes))

    def features(self, frame: pd.DataFrame, at: np.ndarray) -> FeatureSet:
        return book_features(_columns(frame), self.sessions(frame), at, self.step, self.options.thresholds)

    def sequences(self, frame: pd.DataFrame, at: np.ndarray) -> np.ndarray:
        return book_sequences(_columns(frame), self.sessions(frame), at, self.step)

    def stride(self, rows: int) -> int:
        # Neighbouring rows say nearly the same, so a fit's rows grow only with the root of the data's.
        return 2 ** int(np.log2(max(1, rows / 3_000) ** 0.5))

    def params(self, model: str, rows: int, features: int) -> Params:
        shared = {"leaf_rows": int(np.clip(rows // 200, 10, 500)), "l2": min(100, rows / 600), "bins": 32}
        return Params(**shared | _TREES.get(model, _TREES["xgboost"]))

    @property
    def fold_kind(self) -> FoldKind:
        return "shuffled" if self._classic else "purged"

    @property
    def fits_factors(self) -> bool:  # type: ignore[override]
        return not self._classic

    @property
    def blend_method(self) -> str:
        return "mean" if self._classic and self.job.blend == "auto" else self.job.blend

    @classmethod
    def simulate(cls, folder: Path, rows: int | None = None, seed: int = 0) -> dict[str, Any]:
        from foldcast.recipes.orderbook.simulate import write_sessions

        return write_sessions(folder, rows or 36_000, seed)

    @classmethod
    def suggest(cls, sample: pd.DataFrame, path: Path) -> dict[str, Any] | None:
        names = {plain(str(name)) for name in sample.columns}
        return {} if names >= set(map(plain, (MID, book.BIDS[0], book.ASKS[0]))) else None

    @property
    def _classic(self) -> bool:
        return self.options.method == "classic"


def _columns(frame: pd.DataFrame) -> Arrays:
    return {name: frame[name].to_numpy() for name in (*PRICES, *AMOUNTS)}
