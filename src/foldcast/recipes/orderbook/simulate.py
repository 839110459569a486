"""Simulated order books: a hidden fair price that the queues give away, a price limit and a few bad rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from foldcast.recipes.days import DATE
from foldcast.recipes.orderbook import layout
from foldcast.recipes.orderbook.labels import directions
from foldcast.recipes.orderbook.layout import SYMBOL, THRESHOLDS, TIME, label_name

SESSION_ROWS = 2_000
_OPENS = {"am": "09:40:03", "pm": "13:10:03"}
_TICKS = (4e-4, 9e-4, 6e-4, 12e-4)


def simulate_session(
    rows: int, symbol: int = 0, date: int = 0, half: str = "am", seed: int = 0, limit: bool = False
) -> pd.DataFrame:
    """One labelled session file. With `limit`, its last twentieth is pinned at the upper price limit."""
    random = np.random.default_rng([seed, symbol, date, half == "pm"])
    tick, count = _TICKS[symbol % len(_TICKS)], rows + max(THRESHOLDS)

    def smooth(rate: float) -> np.ndarray:
        noise = pd.Series(np.append(0.0, random.standard_normal(count)))
        return noise.ewm(alpha=rate, adjust=False).mean().to_numpy()[1:] * (2 / rate) ** 0.5

    pressure, activity = smooth(0.05), np.exp(0.4 * smooth(0.005))
    steps = activity * (1.6e-4 * random.standard_normal(count) + 2e-5 * np.append(0.0, pressure[:-1]))
    fair = (random.normal(0, 0.01) + steps.cumsum()) / tick
    pinned = (np.arange(count) >= rows - rows // 20) & limit
    fair[pinned] = fair[np.argmax(pinned)]
    best = np.floor(fair)
    lean = np.tanh(2 * (fair - best - 0.5) + 0.3 * pressure)
    bought = pinned | (random.random(count) < 0.5 + 0.3 * lean)
    mid = (best + 0.5 * ~pinned) * tick
    book = {
        layout.CLOSE: (best + (bought & ~pinned)) * tick,
        layout.TURNOVER: np.round(
            2e4 * activity * random.exponential(1, count) * (random.random(count) < 0.8)
        ),
        layout.MID: mid,
    }
    for side, prices, sizes in ((1, layout.BIDS, layout.BID_SIZES), (-1, layout.ASKS, layout.ASK_SIZES)):
        quoted = ~pinned | (side == 1)
        for level, (price, size) in enumerate(zip(prices, sizes, strict=True)):
            book[price] = np.where(quoted, (best + (side == -1) - side * level) * tick, 0.0)
            book[size] = quoted * 1e-5 * random.lognormal(side * lean / (1 + level), 0.5)
    labels = {label_name(n): directions(mid, np.zeros(count), n, move) for n, move in THRESHOLDS.items()}
    times = pd.date_range(f"2024-01-01 {_OPENS[half]}", periods=count, freq="3s").astype("str").str[11:]
    return pd.DataFrame({DATE: date, TIME: times, SYMBOL: symbol} | book | labels)[:rows]


def write_sessions(folder: Path, rows: int, seed: int = 0) -> dict[str, Any]:
    """Write training sessions, those of later days without labels, and their labels. Returns job settings."""
    symbols = int(np.clip(rows // (10 * SESSION_ROWS), 3, 10))
    days = max(3, round(rows / (2 * symbols * SESSION_ROWS)))
    length = max(1, min(SESSION_ROWS, rows // (2 * symbols * days)))
    labels = [label_name(horizon) for horizon in THRESHOLDS]
    truth = {}
    for date in range(days + min(4, days // 3)):
        for symbol in range(symbols):
            for half in _OPENS:
                session = simulate_session(
                    length, symbol, date, half, seed, (symbol, half, date % 3) == (0, "pm", 0)
                )
                path = (
                    folder / ("train" if date < days else "test") / f"sym{symbol}_date{date:03d}_{half}.csv"
                )
                if date >= days:
                    truth[path.name] = session[[DATE, TIME, SYMBOL, *labels]]
                    session = session.drop(columns=labels)
                elif (date, symbol, half) == (1, 1, "am"):
                    session.loc[length // 3, layout.BID_SIZES[1]] *= -1
                    session.loc[length // 2, layout.BIDS[0]] += 0.01
                path.parent.mkdir(exist_ok=True)
                pyarrow.csv.write_csv(pyarrow.Table.from_pandas(session, preserve_index=False), path)
    pd.concat(truth[name] for name in sorted(truth)).to_parquet(folder / "truth.parquet", index=False)
    return {"data": "train"}
