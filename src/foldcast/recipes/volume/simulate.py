"""Simulated mornings: a U-shaped day, activity that fades, each product's own close, gaps and bad rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from foldcast.recipes.days import DATE
from foldcast.recipes.volume.layout import ID, PRODUCT, TARGET

SLOT_NAMES = list(pd.date_range("09:30", "13:55", freq="5min").strftime("%H:%M:%S"))
MOST_PRODUCTS = 352


def simulate_days(days: int, products: int = 20, seed: int = 0, flaws: bool = True) -> pd.DataFrame:
    """Labelled rows, by date. `flaws` adds empty slots, empty rows, a zero target and a negative volume."""
    random = np.random.default_rng(seed)
    rows, width = days * products, len(SLOT_NAMES)
    size, close = random.normal(10, 1.2, products), random.normal(0, 0.25, products)
    swings = pd.DataFrame(random.normal(0, 1, (days, products)) + random.normal(0, 0.7, (days, 1)))
    usual = (size + swings.ewm(alpha=0.1).mean().to_numpy()).ravel()
    news = random.normal(0, 0.3, rows) + np.repeat(random.normal(0, 0.15, days), products)
    noise = np.tile(np.clip(0.5 - 0.08 * (size - 10), 0.2, 1), days)
    volumes, drift = np.empty((width, rows)), np.zeros(rows)
    for slot in range(width):
        drift = 0.97 * drift + random.normal(0, 0.06, rows)
        curve = 1.3 * np.exp(-slot / 5) - slot / 120
        volumes[slot] = np.ceil(np.exp(usual + news + curve + drift + noise * random.standard_normal(rows)))
    later = (
        usual + 0.7 * news + 0.6 * drift + np.tile(close, days) + 0.4 * noise * random.standard_normal(rows)
    )
    target = np.ceil(30 * np.exp(later))
    if flaws:
        patchy = random.random(rows) < 0.15
        for slot in range(width):
            volumes[slot, patchy & (random.random(rows) < (0.08 if slot else 0.6))] = np.nan
        empty = random.random(rows) < 0.004
        volumes[:, empty] = np.nan
        target[empty] = np.ceil(0.5 * target[empty])
        volumes[3, rows // 5], target[rows // 4] = -1, 0
    keys = {
        ID: np.arange(1, rows + 1),
        DATE: np.repeat(np.arange(1, days + 1), products),
        PRODUCT: np.tile(np.arange(products), days),
    }
    return pd.DataFrame(keys | dict(zip(SLOT_NAMES, volumes, strict=True)) | {TARGET: target}, copy=False)


def write_days(folder: Path, rows: int, seed: int = 0) -> dict[str, Any]:
    """Write training rows, their labels, later rows and their labels. Returns job settings."""
    products = int(np.clip(rows // 200, 4, MOST_PRODUCTS))
    days = -(-rows // products)
    frame = simulate_days(days + max(1, days // 5), products, seed)
    train, test = frame[: days * products], frame[days * products :]
    for name, part, delimiter in (
        ("train.csv", train.drop(columns=TARGET), ","),
        ("labels.csv", train[[ID, TARGET]], ";"),
        ("test.csv", test.drop(columns=TARGET), ","),
    ):
        table = pyarrow.Table.from_pandas(part, preserve_index=False)
        pyarrow.csv.write_csv(table, folder / name, pyarrow.csv.WriteOptions(delimiter=delimiter))
    test[[ID, TARGET]].to_parquet(folder / "truth.parquet", index=False)
    return {"data": "train.csv", "labels": "labels.csv"}
