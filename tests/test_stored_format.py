"""A store written by 0.1.0, from simulated data. Every later release must open it, so never regenerate it."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import foldcast
from foldcast.ledger import read_ledger
from foldcast.store import Store

FIXTURE = Path(__file__).parent / "fixtures" / "store-format-1"


@pytest.mark.parametrize("recipe", ["crypto", "orderbook", "volume", "tabular"])
def test_a_store_of_format_1_opens_and_gives_the_same_forecasts(recipe, tmp_path, monkeypatch):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("FOLDCAST_HOME", str(tmp_path / "home"))
    folder, store = tmp_path / recipe, Store(recipe)

    assert foldcast.status(folder / "job.yaml").champion == "v1"
    assert store.champion().manifest["format"] == 1
    store.champion().verify()
    assert set(read_ledger(store)["version"]) == {"v1"}
    forecasts = foldcast.predict(folder / "job.yaml", folder / "rows.parquet")
    pd.testing.assert_frame_equal(
        forecasts, pd.read_parquet(folder / "expected.parquet"), rtol=1e-4, atol=1e-9
    )
