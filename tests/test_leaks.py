import numpy as np
import pytest

from foldcast import DataError, FoldcastError, load_job
from foldcast.dataset import build_dataset
from foldcast.recipes import recipe_for
from foldcast.recipes.crypto.simulate import simulate_bars
from foldcast.rows import read_job_rows
from foldcast.snapshot import Snapshot

SOURCE = """
def mine(bars):
    close = bars.groupby("Asset_ID")["Close"]
    return {}
"""


@pytest.fixture
def build(tmp_path, write_job):
    def build(expression, bars=None, **features):
        (simulate_bars(3000, 2, flaws=False) if bars is None else bars).to_parquet(tmp_path / "bars.parquet")
        (tmp_path / "own.py").write_text(SOURCE.format(expression))
        features["custom"] = [{"function": "own:mine", "lookback": 30}]
        job = load_job(write_job(tmp_path, recipe="crypto", data="bars.parquet", features=features))
        snapshot = Snapshot.of(read_job_rows(recipe_for(job)), tmp_path / "work")
        snapshot.mark(np.arange(0), {})
        return build_dataset(job, snapshot, tmp_path / "work")

    return build


def test_a_trailing_window_passes_and_leaves_nothing_beside_the_job(build, tmp_path):
    dataset = build("bars.Close / close.transform(lambda c: c.rolling(30).mean())")
    assert dataset.names[-1] == "mine"
    assert not (tmp_path / "__pycache__").exists()


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        (
            "close.transform(lambda c: c.rolling(11, center=True, min_periods=1).mean()) / bars.Close",
            "future",
        ),
        ("close.transform(lambda c: (c - c.mean()) / c.std())", "future"),
        ("close.shift(-16) / close.shift(-1) - 1", "future"),
        ("bars.groupby('Asset_ID')['Volume'].cumsum()", "look-back"),
        ("close.transform(lambda c: c.ewm(span=2000).mean()) / bars.Close", "look-back"),
    ],
    ids=["centred window", "whole-sample z-score", "shifted target", "cumulative sum", "endless average"],
)
def test_a_planted_leak_is_named(build, expression, cause):
    with pytest.raises(DataError, match=f"leak check failed. mine changed .*{cause}"):
        build(expression)


def test_a_feature_function_never_sees_the_label(build):
    with pytest.raises(FoldcastError, match="own:mine raised KeyError"):
        build("bars['Target']", simulate_bars(3000, 2, flaws=False).assign(Target=np.arange(6000.0)))


def test_the_target_in_disguise_stops_the_run_unless_accepted(build):
    bars = simulate_bars(3000, 2, flaws=False)
    bars["Target"] = np.log(bars["VWAP"])
    with pytest.raises(DataError, match="mine gives away Target"):
        build("bars.VWAP", bars)
    assert "mine" in build("bars.VWAP", bars, accept=["mine"]).names


def test_features_are_included_and_excluded_by_name(build):
    assert build("bars.Volume", include=["market_*", "mine"], exclude=["market_1*"]).names == [
        "market_4",
        "market_60",
        "mine",
    ]
    with pytest.raises(FoldcastError, match="'nope', which matches no feature"):
        build("bars.Volume", exclude=["nope"])
