import numpy as np
import pandas as pd
import pytest

from foldcast.expectations.gate import run_gate
from foldcast.features import compute_features
from foldcast.job import Job
from foldcast.leaks import check_causal
from foldcast.reading import read_rows
from foldcast.recipes.orderbook import features
from foldcast.recipes.orderbook.labels import directions
from foldcast.recipes.orderbook.layout import THRESHOLDS
from foldcast.recipes.orderbook.recipe import OrderBook
from foldcast.recipes.orderbook.simulate import simulate_session
from foldcast.rows import bad_rows, in_key_order
from foldcast.snapshot import Snapshot

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LABELS = [f"label_{horizon}" for horizon in THRESHOLDS]


def table_of(raw, **settings):
    recipe = OrderBook(Job(name="book", recipe="orderbook", data=["train"], **settings))
    return recipe, read_rows(raw, recipe.layout, recipe.job)


def prepared(raw, **settings):
    recipe, table = table_of(raw, **settings)
    frame = in_key_order(recipe, table.frame)
    return recipe.learn(frame), frame


def features_of(raw):
    recipe, frame = prepared(raw)
    computed = compute_features(recipe, frame, np.arange(len(frame)))
    return pd.DataFrame(computed.values, columns=computed.names), frame


def findings_of(raw, folder):
    recipe, table = table_of(raw)
    verdict = run_gate(recipe, Snapshot.of(table, folder), folder, own_data=False)
    return verdict, {f.name or f.text: f.count for f in verdict.findings if not f.passed}


@pytest.fixture(scope="module")
def market():
    """Eight sessions with some rows missing, and a price limit in those of symbol 0."""
    cases = [(symbol, date, half) for symbol in (0, 1) for date in (0, 1) for half in ("am", "pm")]
    frame = pd.concat([simulate_session(150, *case, limit=not case[0]) for case in cases], ignore_index=True)
    return frame.sample(frac=0.95, random_state=0).sort_index().reset_index(drop=True)


def test_a_move_must_exceed_the_threshold_within_its_session():
    mid = np.array([0, 2, 3, 1, np.nan, 1, 9, 9])
    found = directions(mid, np.array([0, 0, 0, 0, 0, 0, 1, 1]), horizon=1, threshold=1)
    np.testing.assert_array_equal(found, [2, 1, 0, np.nan, np.nan, np.nan, 1, np.nan])


def test_derived_labels_match_a_slow_reference(market):
    recipe, frame = prepared(market.drop(columns=LABELS))
    labels = recipe.labels(frame)
    clock = recipe.clock(frame)
    expected = np.full(labels.values.shape, np.nan)
    for _, session in frame.groupby(["sym", "date", frame["time"] > 12 * 3600], observed=True):
        rows, mid = session.index, session["n_midprice"].tolist()
        for column, (ahead, flat) in enumerate(THRESHOLDS.items()):
            for n in range(len(rows) - ahead):
                move = mid[n + ahead] - mid[n]
                expected[rows[n], column] = 0 if move < -flat else 2 if move > flat else 1
        assert np.all(labels.end[rows[:-60]] >= clock[rows[60:]])
    np.testing.assert_array_equal(labels.values, expected)
    assert labels.notes[0] == "label_5 is derived from the mid-price."


def test_derived_labels_reproduce_those_of_real_files(real_data):
    files = sorted((real_data / "orderbook" / "train").iterdir())[::20]
    recipe, frame = prepared([str(file) for file in files])
    derived = recipe.labels(frame.drop(columns=LABELS)).values
    known = ~np.isnan(derived)
    assert known.mean() > 0.98
    np.testing.assert_array_equal(derived[known], frame[LABELS].to_numpy()[known])


@pytest.mark.parametrize(("flat", "filled"), [(0.0005, 95), (0.5, 0)])
def test_given_labels_stand_and_bare_sessions_are_derived_only_by_the_same_definition(flat, filled):
    given = simulate_session(100)
    raw = pd.concat([given, simulate_session(100, date=1).drop(columns=LABELS)])
    recipe, frame = prepared(raw, options={"thresholds": {5: flat}})
    labels = recipe.labels(frame)
    assert [target.name for target in recipe.targets] == ["label_5"]
    assert labels.values[:100, 0].tolist() == given["label_5"].tolist()
    assert np.isfinite(labels.values[100:]).sum() == filled
    assert ("0 of the 95 that can be checked differ" in labels.notes[0]) == bool(filled)


def test_no_window_reaches_another_session_or_symbol(market, monkeypatch):
    monkeypatch.setattr(features, "_CHUNK_ROWS", 400)
    together, frame = features_of(market)
    alone, _ = features_of(market[(market["sym"] == 1) & (market["date"] == 1) & (market["time"] > "12")])
    own = (frame["sym"] == "1") & (frame["date"] == 1) & (frame["time"] > 12 * 3600)
    np.testing.assert_array_equal(together[own], alone)


def test_windows_match_pandas_on_the_clock():
    raw = simulate_session(400).drop(index=range(50, 70))
    found, frame = features_of(raw)
    frame.index = pd.to_timedelta(frame["time"], unit="s")
    move = (frame["n_midprice"] * 1e4).diff().fillna(0)
    imbalance = (frame["n_bsize1"] - frame["n_asize1"]) / (frame["n_bsize1"] + frame["n_asize1"])
    expected = {
        "return_30": move.rolling("90s").sum(),
        "movement_300": move.abs().rolling("900s").mean(),
        "volatility_100": (move**2).rolling("300s").mean() ** 0.5,
        "imbalance_mean_20": imbalance.rolling("60s").mean(),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], np.arcsinh(values), atol=1e-4, err_msg=name)


def test_features_need_only_their_look_back_even_across_gaps():
    raw = simulate_session(1500, limit=True).drop(index=[*range(500, 598), *range(1000, 1120)])
    recipe, frame = prepared(raw)
    whole = compute_features(recipe, frame, np.arange(len(frame)))
    check_causal(recipe, frame, np.arange(len(frame)), whole)
    clock = recipe.clock(frame)
    for row in (798, 799, 800, 950, len(frame) - 1):
        recent = frame[np.searchsorted(clock, clock[row] - recipe.lookback * recipe.step) : row + 1]
        live = compute_features(recipe, recent, np.array([len(recent) - 1]))
        np.testing.assert_array_equal(live.values[0], whole.values[row])
    assert np.flatnonzero(whole.cold).tolist() == [*range(19), *range(902, 921)]


def test_an_empty_side_s_zero_is_not_taken_for_a_price():
    found, _ = features_of(simulate_session(100, limit=True))
    assert found["spread"].isna().tolist() == [False] * 95 + [True] * 5
    assert found["imbalance_1"].iloc[-1] == pytest.approx(np.arcsinh(1))


def test_sequences_end_at_their_row_and_start_with_their_session(market):
    recipe, frame = prepared(market)
    sequences = recipe.sequences(frame, np.arange(len(frame)))
    imbalance = (frame["n_bsize1"] - frame["n_asize1"]) / (frame["n_bsize1"] + frame["n_asize1"])
    np.testing.assert_allclose(sequences[:, -1, 3], imbalance, atol=1e-6)
    assert not sequences[frame["date"].searchsorted(1), :-1].any()


def test_the_gate_accepts_a_price_limit_and_catches_crossed_books_and_negative_sizes(tmp_path):
    raw = simulate_session(600, limit=True)
    raw.loc[570:, "n_bid1"] = 0.1
    raw.loc[10, "n_bid1"] = raw["n_ask1"][10] + 0.001
    raw.loc[11, "n_bid1"] = raw["n_ask1"][11]
    raw.loc[20, "n_asize3"] = -1e-6
    raw.loc[30, "label_5"] = 3
    verdict, failed = findings_of(raw, tmp_path)
    assert (verdict.passed, verdict.quarantined, verdict.first) == (True, 3, "day 0 09:40:03")
    assert failed == {
        "The best bid is not above the best ask, where both sides have orders": 1,
        "n_asize3 is finite and not negative": 1,
        "label_5 is 0, 1 or 2": 1,
        "gaps": 1,
        "one_sided": 1,
    }


def test_the_gate_refuses_a_frozen_feed(tmp_path):
    raw = simulate_session(600)
    raw.iloc[150:, 3:] = raw.iloc[150, 3:].to_numpy(float)
    verdict, failed = findings_of(raw, tmp_path)
    assert not verdict.passed
    assert set(failed) == {"stuck_book", "frozen_feed"}


def test_rows_without_a_time_or_symbol_are_bad_and_upset_nothing():
    raw = simulate_session(100).astype({"date": float, "sym": "str"})
    raw.loc[1, "date"], raw.loc[2, "date"], raw.loc[3, "date"] = np.nan, np.inf, 0.5
    raw.loc[4, "time"], raw.loc[5, "sym"], raw.loc[6, ["n_bid1", "n_ask1"]] = "soon", None, np.inf
    recipe, table = table_of(raw)
    assert np.flatnonzero(bad_rows(recipe, table.frame)).tolist() == [1, 2, 3, 4, 5, 6]
    assert recipe.clock(table.frame).min() == 0


def test_train_until_keeps_the_whole_day(market):
    recipe, frame = prepared(market)
    assert ((recipe.clock(frame) <= recipe.cut_off(0)) == (frame["date"] == 0)).all()


def test_only_order_books_are_suggested(market, tmp_path):
    assert OrderBook.suggest(market, tmp_path) == {}
    assert OrderBook.suggest(market[["date", "time", "sym"]], tmp_path) is None
