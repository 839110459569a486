import numpy as np
import pandas as pd
import pytest

from foldcast import DataError, load_job
from foldcast.job import Job
from foldcast.reading import read_rows, read_table
from foldcast.recipes import recipe_for
from foldcast.recipes.crypto import features as module
from foldcast.recipes.crypto.grid import HOUR, Grid
from foldcast.recipes.crypto.labels import residual_returns
from foldcast.recipes.crypto.simulate import simulate_bars
from foldcast.rows import in_key_order


def learned(bars, **settings):
    recipe = recipe_for(Job(name="bars", recipe="crypto", data=["bars"], **settings))
    frame = in_key_order(recipe, read_rows(bars, recipe.layout, recipe.job).frame)
    return recipe.learn(frame), frame


def features_of(recipe, frame):
    result = recipe.features(frame, np.arange(len(frame)))
    return pd.DataFrame(result.values, columns=result.names).assign(scale=result.scale, cold=result.cold)


def slow_target(close, weights, horizon, window):
    times, assets = close.shape
    r = np.full(close.shape, np.nan)
    for t in range(times - horizon):
        r[t] = close[t + horizon] / close[t + 1] - 1
    m = np.array([sum(w * (0 if np.isnan(x) else x) for w, x in zip(weights, row, strict=True)) for row in r])
    m /= sum(weights)
    target = r.copy()
    for t in range(window - 1, times):
        for a in range(assets):
            past = slice(t - window + 1, t + 1)
            if not np.isnan(r[past, a]).any():
                target[t, a] -= np.mean(r[past, a] * m[past]) / np.mean(m[past] ** 2) * m[t]
    return target


@pytest.mark.parametrize("seed", range(3))
def test_the_target_agrees_with_a_slow_reference(seed):
    random = np.random.default_rng(seed)
    close = np.exp(random.normal(0, 0.01, (150, 3)).cumsum(axis=0))
    close[random.integers(150, size=3), random.integers(3, size=3)] = np.nan
    weights = random.uniform(1, 5, 3)
    target, unhedged = residual_returns(close, weights, 4, 20)
    np.testing.assert_allclose(target, slow_target(close, weights, 4, 20), atol=1e-12)
    assert unhedged[:19].all()
    assert not unhedged.all()


def test_a_single_asset_has_its_plain_return():
    recipe, frame = learned(simulate_bars(100, assets=1, flaws=False))
    labels, close = recipe.labels(frame), frame["Close"]
    assert labels.values[0, 0] == pytest.approx(close[16] / close[1] - 1)
    assert np.isnan(labels.values[-16:]).all()
    assert labels.end[0] == recipe.clock(frame)[16]


def test_a_target_column_is_used_as_given():
    bars = simulate_bars(50, assets=2, flaws=False).assign(Target=np.arange(100.0))
    recipe, frame = learned(bars)
    assert recipe.labels(frame).values[:, 0].tolist() == list(range(100))


@pytest.mark.parametrize("case", ["crypto-spot-2021", "crypto-crash-2021", "crypto-futures-2023"])
def test_the_target_agrees_with_the_real_cases_truth(real_data, case):
    recipe = recipe_for(load_job(real_data / case / "job.yaml"))
    files = [str(real_data / case / name) for name in ("train.parquet", "test.parquet")]
    frame = read_table(files, recipe.layout, recipe.job).frame.reset_index(names="position")
    frame = in_key_order(recipe, frame)
    labels = recipe.learn(frame).labels(frame).values[frame["position"].argsort(), 0]
    truth = pd.read_parquet(real_data / case / "truth.parquet")["Target"]
    np.testing.assert_allclose(labels[-len(truth) :], truth, atol=1e-9)


def test_features_agree_with_rolling_windows_in_pandas():
    bars = simulate_bars(1300, assets=3, flaws=False)
    got = features_of(*learned(bars))
    wide = bars.pivot(index="timestamp", columns="Asset_ID")
    own = np.log(wide["Close"]).diff()
    market = own.mean(axis=1)
    beta = own.mul(market, axis=0).rolling(960).sum().div((market**2).rolling(960).sum(), axis=0)
    scale = got["scale"].to_numpy().reshape(-1, 3)
    path = own.sub(market, axis=0).cumsum()
    activity = np.log1p(wide["Volume"] * wide["Close"])
    expected = {
        "residual_15": (own.rolling(15).sum() - beta.mul(market.rolling(15).sum(), axis=0)) / scale / 15**0.5,
        "above_average_60": (path - path.rolling(60).mean()) / scale / 60**0.5,
        "volume_15": activity.rolling(15).mean() - activity.rolling(960).mean(),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(
            got[name][-300:], values.to_numpy().ravel()[-300:], atol=1e-4, err_msg=name
        )


@pytest.mark.parametrize("seed", range(4))
def test_features_need_only_the_look_back_whatever_is_missing(seed, monkeypatch):
    monkeypatch.setattr(module, "_CHUNK_CELLS", 1)
    random = np.random.default_rng(seed)
    bars = simulate_bars(7000, assets=3, seed=seed, flaws=False)
    step, gap = bars.index // 3, random.integers(1000, 4000)
    lost = (random.random(len(bars)) < 0.1) | ((step > gap) & (step < gap + random.choice([70, 1000, 1500])))
    recipe, frame = learned(bars[~lost & ((bars["Asset_ID"] > 0) | (step % 900 > 200))])
    whole, clock = features_of(recipe, frame), recipe.clock(frame)
    assert np.isfinite(whole.to_numpy(float)).all()
    for time in [*random.choice(clock, 5), clock[np.diff(clock).argmax() + 20]]:
        window = (clock >= time - recipe.lookback * recipe.step) & (clock <= time)
        alone = features_of(recipe, frame[window])[clock[window] == time]
        np.testing.assert_allclose(alone.to_numpy(float), whole[clock == time].to_numpy(float), atol=1e-5)


def test_zero_volume_and_a_frozen_price_leave_features_finite():
    bars = simulate_bars(300, assets=2, flaws=False)
    bars.loc[bars["Asset_ID"] == 0, ["Open", "High", "Low", "Close", "Volume"]] = [1, 1, 1, 1, 0]
    assert np.isfinite(features_of(*learned(bars)).to_numpy(float)).all()


def test_daily_bars_stay_on_their_grid_across_summer_time():
    days = pd.date_range("2024-02-01", "2024-05-01", tz="America/New_York").as_unit("us").asi8
    grid = Grid.infer(days, np.zeros(len(days)))
    assert grid.interval == 24 * HOUR
    assert not grid.seconds_off(days).any()
    assert set(np.diff(grid.steps(days))) == {1}


def test_an_asset_without_a_weight_is_named(tmp_path):
    (tmp_path / "weights.csv").write_text("Asset_ID,Weight\n0,1\n")
    with pytest.raises(DataError, match=r"weights\.csv: no Weight for 1"):
        learned(simulate_bars(50, assets=2, flaws=False), assets=str(tmp_path / "weights.csv"))


def test_too_many_assets_are_refused_at_once():
    recipe, _ = learned(simulate_bars(5, flaws=False))
    table = read_rows(simulate_bars(2, assets=2001, flaws=False), recipe.layout, recipe.job)
    with pytest.raises(DataError, match="2,001 assets, and the limit is 2,000"):
        recipe.complete(table)


def test_the_simulator_is_seeded():
    pd.testing.assert_frame_equal(simulate_bars(200, seed=3), simulate_bars(200, seed=3))
    assert not simulate_bars(200, seed=3).equals(simulate_bars(200, seed=4))


def test_a_stranger_without_weight_leaves_a_single_asset_its_plain_return():
    bars = simulate_bars(200, assets=2, flaws=False)
    recipe, alone = learned(bars[bars["Asset_ID"] == 0], options={"beta_window": 20})
    np.testing.assert_array_equal(recipe.labels(learned(bars)[1]).values[::2], recipe.labels(alone).values)


def test_a_file_without_the_target_gets_derived_labels_only_if_they_are_the_same_thing():
    recipe, frame = learned(simulate_bars(200, assets=2, flaws=False))
    derived = recipe.labels(frame).values[:, 0]
    frame["_file"] = pd.Categorical(np.where(frame.index < 200, "old", "new"))
    same = recipe.labels(frame.assign(Target=np.where(frame.index < 200, derived, np.nan)))
    np.testing.assert_array_equal(same.values[:, 0], derived)
    other = recipe.labels(frame.assign(Target=np.where(frame.index < 200, -derived, np.nan)))
    assert np.isnan(other.values[200:]).all()
    assert "200 rows in files without a Target are not trained on" in other.notes[-1]
