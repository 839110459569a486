"""Requests for quotes, and whether the client traded. Numbers, clients and pairs of columns tell."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

TARGET = "traded"
_VENUES = ("voice", "chat", "screen", "api")
_SECTORS = ("banks", "energy", "health", "media", "mining", "property", "retail", "utilities")


def quotes(rows: int, seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    clients = max(5, rows // 40)
    client = (clients * random.random(rows) ** 2).astype(int)
    sector, venue, side = (random.integers(levels, size=rows) for levels in (len(_SECTORS), len(_VENUES), 2))
    size, spread = random.lognormal(0, 1, rows), random.gamma(4, 2, rows)
    asked = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(random.integers(365, size=rows)), "D")
    odds = (
        random.normal(0, 0.8, clients)[client]
        + random.normal(0, 0.9, (clients, 2))[client, side]
        + random.normal(0, 0.6, (len(_SECTORS), len(_VENUES)))[sector, venue]
        - 0.2 * (spread - 8)
        - 0.4 * np.abs(np.log(size))
        - 0.6 * (asked.day_of_week.to_numpy() == 4)
    )
    return pd.DataFrame(
        {
            "id": np.arange(1, rows + 1),
            "asked": asked.strftime("%Y-%m-%d"),
            "client": 1000 + random.permutation(clients)[client],
            "sector": np.array(_SECTORS)[sector],
            "venue": pd.Series(np.array(_VENUES)[venue]).mask(random.random(rows) < 0.02),
            "side": np.array(["buy", "sell"])[side],
            "size": pd.Series(size.round(3)).mask(random.random(rows) < 0.03),
            "spread": spread.round(2),
            TARGET: np.where(random.random(rows) < expit(odds), "yes", "no"),
        }
    )


def write_quotes(folder: Path, rows: int, seed: int = 0) -> dict[str, Any]:
    frame = quotes(rows + max(1, rows // 4), seed)
    train = frame.sample(rows, random_state=seed).sort_index()
    test = frame.drop(train.index)
    train.to_csv(folder / "train.csv", index=False)
    test.drop(columns=TARGET).to_csv(folder / "test.csv", index=False)
    test[["id", TARGET]].assign(weight=1.0).to_parquet(folder / "truth.parquet", index=False)
    return {"data": "train.csv", "target": TARGET, "categorical": ["client"]}
