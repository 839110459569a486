"""What must be true of a job's store, whatever has happened to its runs."""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

import foldcast
from foldcast.store import Store

KEY = ["timestamp", "Asset_ID"]


def check(holds: object, fault: str) -> None:
    if not holds:
        raise click.ClickException(fault)


def check_store(store: Store, job: Path) -> None:
    """Every version is whole, the champion forecasts, every record reads, and no lock is held."""
    for name in store.version_names():
        store.version(name).verify()
    bars = pd.read_parquet(min((job.parent / "bars").iterdir())).tail(20)
    check(np.isfinite(foldcast.predict(job, bars)["Target"]).all(), "the champion's forecasts are not finite")
    check(foldcast.status(job).champion in store.version_names(), "the champion is not a stored version")
    store.history()
    for file in store.folder.glob("predictions/[!.]*"):
        pd.read_parquet(file)
    check(not ledger_rows(store).duplicated(KEY).any(), "a ledger row is doubled")
    for file in store.folder.rglob("*.lock"):
        try:
            with FileLock(file, timeout=0):
                pass
        except Timeout:
            check(False, f"{file} is still locked")


def ledger_rows(store: Store) -> pd.DataFrame:
    """Read from its files, without foldcast's own reader."""
    parts = [pd.read_parquet(file) for file in sorted(store.folder.glob("ledger/*/[!.]*.parquet"))]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=KEY)


def keyed(bars: pd.DataFrame) -> pd.DataFrame:
    """Bars or ledger rows, indexed alike: by epoch seconds, and the asset as text."""
    time = bars["timestamp"]
    if pd.api.types.is_numeric_dtype(time):
        seconds = time // (1000 if time.max() > 1e11 else 1)
    else:
        seconds = pd.to_datetime(time, utc=True).dt.as_unit("s").astype("int64")
    return bars.set_index([seconds.rename("second"), bars["Asset_ID"].astype(str).rename("asset")])


def check_ledger(store: Store, bars: pd.DataFrame) -> int:
    """From its first time on, the ledger holds each of the bars exactly once. Returns its length."""
    published, delivered = keyed(ledger_rows(store)).index, keyed(bars).index
    due = delivered[delivered.get_level_values("second") >= published.get_level_values("second").min()]
    check(published.is_unique, f"{published.duplicated().sum()} ledger rows are doubled")
    check(due.isin(published).all(), f"{len(due.difference(published))} rows are missing from the ledger")
    check(published.isin(due).all(), "the ledger holds rows that were never delivered")
    return len(published)


def served(store: Store) -> dict[str, pd.DataFrame]:
    """What users take from a store, less the times at which it was made."""
    newest, latest = store.version(store.version_names()[-1]), store.folder / "predictions" / "latest.parquet"
    frames = {
        "the newest version's out-of-fold forecast": pd.read_parquet(newest.file("oof.parquet")),
        "the champion's forecast": pd.read_parquet(store.champion().file("forecast.parquet")),
        "the ledger": ledger_rows(store),
        "latest.parquet": pd.read_parquet(latest) if latest.exists() else pd.DataFrame(),
    }
    return {what: frame.drop(columns="made_at", errors="ignore") for what, frame in frames.items()}
