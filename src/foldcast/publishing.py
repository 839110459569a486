"""The scheduled predict: scores the job's rows that are not yet in the ledger, and publishes them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldcast import ledger
from foldcast.features import reach
from foldcast.files import PARTIAL, remove
from foldcast.forecaster import Forecaster
from foldcast.job import Job
from foldcast.predicting import newest_rows, predict_rows, sound_rows
from foldcast.reading import FILE, ROW
from foldcast.recipes.base import Recipe
from foldcast.rows import CLOCK, ID, in_key_order, ledger_ids, naming, read_job_rows, take, unreadable_rows
from foldcast.store import Store, now
from foldcast.strays import days_astray, has_key
from foldcast.writing import write_table

_LATE_STEPS, _LATE_DAYS = 100, 7
"""A row that arrives this far behind the newest, whichever is longer, is still scored."""


@dataclass(frozen=True)
class Published:
    version: str
    rows: int
    """Newly scored."""
    latest: Path | None
    dated: Path | None = None

    def __str__(self) -> str:
        return (
            f"Published {self.rows:,} rows by {self.version} to {self.latest}"
            if self.rows
            else "No new rows."
        )


def publish_new_rows(job: Job) -> Published:
    store = Store(job.name)
    folder = Path(job.publish) if job.publish else store.folder / "predictions"
    latest = folder / "latest.parquet"
    with store.lock("predict"):
        forecaster = Forecaster(store.champion(), job)
        for leftover in (*store.folder.glob(f"ledger/*/{PARTIAL}*"), *folder.glob(f"{PARTIAL}*.parquet")):
            remove(leftover)
        last = next(ledger.parts(store), None)
        # The ledger is written first. If a run died after that, its rows are published now.
        if last and (store.recall("published") != last.number or not latest.exists()):
            _publish(store, last, latest)
        frame, new = _new_rows(forecaster, store, is_first=last is None)
        dated = None
        if new.any():
            dated = _publish(store, ledger.append(store, _scored(forecaster, frame, new)), latest)
        _move_on(forecaster.recipe, store, frame)
        return Published(forecaster.version.name, int(new.sum()), latest if last or dated else None, dated)


def _new_rows(forecaster: Forecaster, store: Store, is_first: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """The recent end of the job's data in key order, and which of its rows are still to be scored."""
    recipe, trained = forecaster.recipe, forecaster.version.manifest["data"]
    in_time = trained["spans"] is not None
    since = None
    if in_time:
        since = trained["last_clock"] if is_first else store.recall("scored_since") or trained["last_clock"]
    frame = read_job_rows(recipe, None if since is None else since - reach(recipe), labelled=False).frame
    frame = in_key_order(recipe, frame, has_key(recipe, frame))
    if in_time and len(frame):
        frame = take(frame, np.flatnonzero(days_astray(recipe, frame) == 0))
    new = np.zeros(len(frame), dtype=bool)
    if not len(frame):
        return frame, new
    if is_first:
        new[newest_rows(forecaster, frame)] = True
    if in_time:
        clock: Any = recipe.clock(frame)
        since = int(clock[new].min()) if is_first else since
        store.remember("scored_since", since)
        new = clock >= since
    elif not is_first:
        new = ~forecaster.seen(frame)
    ids = pd.Index(ledger_ids(recipe, frame))
    if in_time:  # a file's last line may be half written, and the ledger would keep its fallback for ever
        ends_file = frame[ROW] == frame.groupby(FILE, observed=True)[ROW].transform("max")
        labelless = frame.drop(columns=list(recipe.label_columns), errors="ignore")
        new &= ~(ends_file.to_numpy() & unreadable_rows(recipe, labelless) & (clock == clock[-1]))
    return frame, new & ~ids.isin(ledger.known_ids(store, since)) & ~ids.duplicated()


def _move_on(recipe: Recipe, store: Store, frame: pd.DataFrame) -> None:
    """Once all of `frame` is in the ledger, later runs need not look further back than late rows can be."""
    since, clock = store.recall("scored_since"), recipe.clock(frame)
    if since is not None and clock is not None and len(clock):
        # Not the very newest row, whose time may be a slip.
        newest = int(clock[len(clock) * 9 // 10])
        store.remember(
            "scored_since", max(since, newest - max(_LATE_STEPS * recipe.step, _LATE_DAYS * recipe.day))
        )


def _scored(forecaster: Forecaster, frame: pd.DataFrame, new: np.ndarray) -> pd.DataFrame:
    recipe, rows = forecaster.recipe, take(frame, np.flatnonzero(new))
    clock = recipe.clock(frame)
    context = frame if clock is None else frame[clock >= clock[new].min() - reach(recipe)]
    prediction = predict_rows(forecaster, rows, sound_rows(recipe, context.reset_index(drop=True)))
    scored = prediction.frame(forecaster, naming(recipe, rows))
    for name in scored.select_dtypes("category"):
        scored[name] = scored[name].astype("str")
    for name in (
        column.name for column in recipe.layout.columns if column.calendar and column.name in scored
    ):
        scored[name] = scored[name].where(scored[name] % 1 == 0).clip(-(2**53), 2**53).astype("Int64")
    scored[ledger.VERSION] = forecaster.version.name
    scored[ledger.DATA_TIME] = None
    scored[ledger.MADE_AT] = now()
    scored[ID], scored[ledger.TASK] = ledger_ids(recipe, frame)[new], recipe.task
    if (clock := recipe.clock(rows)) is not None:
        scored[CLOCK] = clock
        times, time_of = np.unique(clock, return_inverse=True)
        described = np.array([recipe.describe_clock(int(time)) for time in times])
        scored[ledger.DATA_TIME] = (
            pd.to_datetime(clock, unit="us", utc=True) if recipe.time_column else described[time_of]
        )
    return scored


def _publish(store: Store, part: ledger.Part, latest: Path) -> Path:
    rows = current = pd.read_parquet(part.path)
    if CLOCK in rows:  # rows that came late must not push the newest forecasts out of `latest`
        newest = ledger.read_ledger(store, part.newest_clock)
        others = newest[~newest[ID].isin(rows[ID]) & (newest[ledger.TASK] == rows[ledger.TASK].iloc[0])]
        current = pd.concat([rows, others]).sort_values(CLOCK, kind="stable") if len(others) else rows
    dated = latest.with_name(f"{rows[ledger.MADE_AT].iloc[0]:%Y%m%dT%H%M%SZ}-{part.number}.parquet")
    for frame, path in ((rows, dated), (current, latest)):
        write_table(
            frame.drop(columns=[ID, CLOCK, ledger.TASK], errors="ignore").reset_index(drop=True), path
        )
    store.remember("published", part.number)
    return dated
