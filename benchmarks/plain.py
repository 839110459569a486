"""Reading and labelling in plain pandas. It shares no code with foldcast, and so can check it."""

from collections.abc import Iterable
from glob import glob
from pathlib import Path

import numpy as np
import pandas as pd

_BAR_NAMES = {"date": "timestamp", "symbol": "Asset_ID"} | {
    name.lower(): name for name in ("Open", "High", "Low", "Close", "Volume")
}


def read(sources: Iterable[str | Path]) -> pd.DataFrame:
    """CSV and Parquet files, given as files, folders or globs, in the order of their names."""
    patterns = (f"{source}/*" if Path(source).is_dir() else str(source) for source in sources)
    files = [file for pattern in patterns for file in sorted(glob(pattern))]  # noqa: PTH207
    frames = [pd.read_parquet(file) if file.endswith(".parquet") else pd.read_csv(file) for file in files]
    return pd.concat(frames, ignore_index=True)


def as_bars(frame: pd.DataFrame) -> pd.DataFrame:
    """Under the G-Research names."""
    return frame.rename(columns=_BAR_NAMES)


def asset_weights(bars: pd.DataFrame, file: str | None) -> pd.Series:
    assets = bars["Asset_ID"].unique()
    return as_bars(read([file])).set_index("Asset_ID")["Weight"][assets] if file else pd.Series(1.0, assets)


def residual_target(
    bars: pd.DataFrame, weights: pd.Series, horizon: int = 16, window: int = 3750
) -> pd.Series:
    """Each bar's coming return, less its β times the market's."""
    close = bars.pivot(index="timestamp", columns="Asset_ID", values="Close")
    returns = close.shift(-horizon) / close.shift(-1) - 1
    market = returns.fillna(0) @ weights[close.columns] / weights.sum()
    beta = returns.mul(market, axis=0).rolling(window).mean().div((market**2).rolling(window).mean(), axis=0)
    beta = beta.where(np.isfinite(beta), 0)
    target = returns - beta.mul(market, axis=0) if len(weights) > 1 else returns
    cells = close.index.get_indexer(bars["timestamp"]), close.columns.get_indexer(bars["Asset_ID"])
    return pd.Series(target.to_numpy()[cells], bars.index)
