"""The scheduled predict: scores the job's rows that are not yet in the ledger, and publishes them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from foldcast import ledger
from foldcast.features import reach
from foldcast.files import PARTIAL, remove
from foldcast.forecaster import Forecaster
from foldcast.job import Job
from foldcast.predicting import first_new_clock, newest_rows, predict_rows, sound_rows
from foldcast.recipes.base import DAY
from foldcast.rows import CLOCK, ID, key_order, naming, read_job_rows, row_ids, take
from foldcast.store import Store, now
from foldcast.writing import write_table

_LATE_STEPS = 1_000
"""A row that arrives this many time steps behind the newest is still scored."""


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
        scored = _score_new_rows(forecaster, store, last)
        if scored is None:
            return Published(forecaster.version.name, 0, latest if last else None)
        part = ledger.append(store, scored, int(scored[CLOCK].max()) if CLOCK in scored else 0)
        return Published(forecaster.version.name, len(scored), latest, _publish(store, part, latest))


def _score_new_rows(forecaster: Forecaster, store: Store, last: ledger.Part | None) -> pd.DataFrame | None:
    recipe = forecaster.recipe
    trained_until = forecaster.version.manifest["data"]["last_clock"]
    since = None
    if trained_until is not None:
        since = (
            max(store.recall("ledger_start") or 0, last.newest_clock - _LATE_STEPS * recipe.step)
            if last
            else trained_until
        )
    frame = read_job_rows(recipe, None if since is None else since - reach(recipe), labelled=False).frame
    # A row without its key cannot be recognised again, and one dated in the future would hide all before it.
    frame = frame.dropna(subset=[*recipe.layout.key, *filter(None, [recipe.time_column])])
    if recipe.time_column:
        frame = frame[recipe.clock(frame) < now().timestamp() * 1e6 + 2 * DAY]  # type: ignore[operator]
    if not len(frame):
        return None
    clock = recipe.clock(frame)
    if clock is None:
        new = np.zeros(len(frame), dtype=bool)
        new[np.flatnonzero(~forecaster.seen(frame)) if last else newest_rows(forecaster, frame)] = True
    else:
        if not last:
            since = first_new_clock(forecaster, clock)
            store.remember("ledger_start", since)
        new = clock >= since
    ids = pd.Index(row_ids(recipe, frame))
    new &= ~ids.isin(ledger.read_ledger(store, since, [ID])[ID]) & ~ids.duplicated()
    if not new.any():
        return None

    rows = frame[new]
    rows = take(rows, key_order(recipe, rows))
    context = frame if clock is None else frame[clock >= clock[new].min() - reach(recipe)]
    prediction = predict_rows(forecaster, rows, sound_rows(recipe, context.reset_index(drop=True)))
    scored = prediction.frame(forecaster, naming(recipe, rows))
    for name in scored.select_dtypes("category"):
        scored[name] = scored[name].astype("str")
    scored[ledger.VERSION] = forecaster.version.name
    scored[ledger.DATA_TIME] = None
    scored[ledger.MADE_AT] = now()
    scored[ID] = row_ids(recipe, rows)
    if (clock := recipe.clock(rows)) is not None:
        scored[CLOCK] = clock
        times, time_of = np.unique(clock, return_inverse=True)
        described = np.array([recipe.describe_clock(int(time)) for time in times])
        scored[ledger.DATA_TIME] = (
            pd.to_datetime(clock, unit="us", utc=True) if recipe.time_column else described[time_of]
        )
    return scored


def _publish(store: Store, part: ledger.Part, latest: Path) -> Path:
    rows = pd.read_parquet(part.path).drop(columns=[ID, CLOCK], errors="ignore")
    dated = latest.with_name(f"{rows[ledger.MADE_AT].iloc[0]:%Y%m%dT%H%M%SZ}-{part.number}.parquet")
    for path in (dated, latest):
        write_table(rows, path)
    store.remember("published", part.number)
    return dated
