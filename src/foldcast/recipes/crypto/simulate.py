"""A simulated market: one factor, clustered volatility, a weak planted signal, gaps and a few bad rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldcast.recipes.crypto.labels import residual_returns

START = 1_704_067_200  # 2024-01-01


def simulate_bars(
    steps: int, assets: int = 6, seed: int = 0, signal: float = 0.25, flaws: bool = True, interval: int = 60
) -> pd.DataFrame:
    """Bars in the G-Research layout, sorted by time.

    `signal` is the share of each asset's own move that is undone over the next half hour of bars; at 0
    prices are random walks. `flaws` adds an outage, missing bars and three bad rows.
    """
    random = np.random.default_rng(seed)

    def volatility() -> np.ndarray:
        return np.exp(13 * _smooth(random.standard_normal(steps), 0.001))

    market = 8e-4 * volatility() * random.standard_normal(steps)
    columns: dict[str, np.ndarray] = {
        name: np.empty((steps, assets))
        for name in ("Count", "Open", "High", "Low", "Close", "Volume", "VWAP")
    }
    for asset in range(assets):
        size = random.uniform(6e-4, 12e-4) * volatility()
        shock = size * random.standard_normal(steps)
        move = (
            random.uniform(0.7, 1.3) * market + shock - signal * np.append(0.0, _smooth(shock[:-1], 1 / 30))
        )
        path = 10 ** random.uniform(0, 4) * np.exp(np.append(0.0, move).cumsum())
        open_, close = path[:-1], path[1:]
        high = np.maximum(open_, close) * (1 + size * random.exponential(0.4, steps))
        low = np.minimum(open_, close) * (1 - size * random.exponential(0.4, steps))
        volume = 2e7 * (size + np.abs(move)) * random.lognormal(0, 0.5, steps) / close
        bar = (np.ceil(volume * close / 500), open_, high, low, close, volume, (high + low + close) / 3)
        for column, values in zip(columns.values(), bar, strict=True):
            column[:, asset] = values
    keys = {
        "timestamp": np.repeat(START + interval * np.arange(steps), assets),
        "Asset_ID": np.tile(np.arange(assets), steps),
    }
    bars = pd.DataFrame(keys | {name: column.ravel() for name, column in columns.items()}, copy=False)
    return _flawed(bars, assets, random) if flaws else bars


def write_market(
    folder: Path, rows: int, assets: int = 6, seed: int = 0, suffix: str = ".parquet"
) -> dict[str, Any]:
    """Write training bars, later test bars, their labels and the assets' weights. Returns job settings."""
    steps = rows // assets
    bars = simulate_bars(steps + min(steps // 4, 20_000), assets, seed)
    weights = np.random.default_rng(seed).uniform(1, 6, assets).round(2)
    split = bars["timestamp"].searchsorted(START + 60 * steps)
    test = bars.iloc[split:]
    if suffix == ".csv":
        import pyarrow
        import pyarrow.csv

        pyarrow.csv.write_csv(
            pyarrow.Table.from_pandas(bars[:split], preserve_index=False), folder / "train.csv"
        )
    else:
        bars[:split].to_parquet(folder / f"train{suffix}", index=False)
    test.to_parquet(folder / "test.parquet", index=False)

    recent = bars.iloc[max(0, split - 4_000 * assets) :]
    close = recent.pivot(index="timestamp", columns="Asset_ID", values="Close")
    target, _ = residual_returns(close.to_numpy(), weights, horizon=16, window=3750)
    truth = target[close.index.get_indexer(test["timestamp"]), test["Asset_ID"]]
    labelled = test[["timestamp", "Asset_ID"]].assign(Target=truth, weight=weights[test["Asset_ID"]])
    labelled.to_parquet(folder / "truth.parquet", index=False)
    names = [f"Simulated {number}" for number in range(assets)]
    listed = pd.DataFrame({"Asset_ID": range(assets), "Weight": weights, "Asset_Name": names})
    listed.to_csv(folder / "assets.csv", index=False)
    return {"data": f"train{suffix}", "assets": "assets.csv"}


def _smooth(values: np.ndarray, rate: float) -> np.ndarray:
    """An exponential average that starts from zero."""
    return pd.Series(np.append(0.0, values)).ewm(alpha=rate, adjust=False).mean().to_numpy()[1:]


def _flawed(bars: pd.DataFrame, assets: int, random: np.random.Generator) -> pd.DataFrame:
    negative, infinite, inverted = random.choice(len(bars) // 4, 3, replace=False)
    bars.loc[negative, "Volume"] *= -1
    bars.loc[infinite, "VWAP"] = np.inf
    bars.loc[inverted, "High"] = 0.99 * bars["Low"][inverted]
    keep = np.ones(len(bars), dtype=bool)
    outage = len(bars) // assets // 3 * assets
    keep[outage : outage + min(45, len(bars) // assets // 50) * assets] = False
    keep[random.choice(np.arange(len(bars) // 4, outage), min(3, assets))] = False
    return bars[keep].reset_index(drop=True)
