import numpy as np
import pandas as pd
import pytest

from foldcast.errors import DataError
from foldcast.expectations.gate import run_gate
from foldcast.features import compute_features
from foldcast.job import Job
from foldcast.jobfile import override
from foldcast.leaks import check_causal
from foldcast.reading import read_rows
from foldcast.recipes.volume.fallback import constants, fit_constants
from foldcast.recipes.volume.missing import interpolated
from foldcast.recipes.volume.recipe import Volume
from foldcast.recipes.volume.simulate import SLOT_NAMES, simulate_days
from foldcast.rows import bad_rows, in_key_order
from foldcast.snapshot import Snapshot

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NAN = np.nan


def table_of(raw, **options):
    recipe = Volume(Job(name="mornings", recipe="volume", data=["train.csv"], options=options))
    return recipe, recipe.complete(read_rows(raw, recipe.layout, recipe.job))


def prepared(raw, **options):
    recipe, table = table_of(raw, **options)
    frame = in_key_order(recipe, table.frame[~bad_rows(recipe, table.frame)])
    recipe = recipe.learn(frame)
    return recipe, frame, compute_features(recipe, frame, np.arange(len(frame)))


def column(features, name):
    return features.values[:, features.names.index(name)]


def mornings(*rows):
    """One product's days, with four slots written in various ways."""
    slots = pd.DataFrame(rows, columns=["9:30", "09:35", "9:40:00", "09:45:00"], dtype=float)
    return slots.assign(ID=range(len(rows)), date=range(len(rows)), product_id="A", TARGET=1.0)


def test_interpolation_matches_pandas():
    random = np.random.default_rng(0)
    volumes = np.where(random.random((6, 300)) < 0.5, NAN, random.random((6, 300)))
    expected = pd.DataFrame(volumes).interpolate(limit_direction="both")
    np.testing.assert_allclose(interpolated(volumes), expected)


@pytest.mark.parametrize(
    ("missing", "total", "first_slot"), [("trees", 8, NAN), ("interpolate", 7, 1 / 1.75), ("drop", 6, 1 / 2)]
)
def test_each_strategy_treats_an_empty_slot_in_its_own_way(missing, total, first_slot):
    _, _, features = prepared(mornings([NAN, 1, 2, 3], [1, 1, 1, 1]), missing=missing)
    assert features.scale[0] == pytest.approx(total)
    assert column(features, "first_slot")[0] == pytest.approx(np.log(first_slot + 0.01), nan_ok=True)


def test_dropping_nearly_every_slot_is_refused():
    with pytest.raises(DataError, match=r"only 2 of 4 slots.*drop_above"):
        prepared(mornings([NAN, NAN, 2, 3], [1, 1, 1, 1]), missing="drop")


@pytest.mark.parametrize("missing", ["trees", "interpolate"])
def test_rows_that_are_too_empty_or_traded_nothing_are_sparse(missing):
    raw = mornings([1, NAN, NAN, NAN], [NAN] * 4, [0, 0, 0, 0], [1, 0, NAN, NAN], [1, 2, 3, 4])
    _, _, features = prepared(raw, missing=missing, min_filled=0.5)
    assert features.sparse.tolist() == [True, True, True, False, False]
    assert features.cold.tolist() == [True, True, True, True, False]


def test_history_matches_a_slow_reference():
    raw = simulate_days(70, 3).sample(frac=0.8, random_state=0)
    _, frame, features = prepared(raw)
    level = np.log(frame[SLOT_NAMES].mean(axis=1))
    for days in (1, 40):
        usual = [
            level[(frame["product_id"] == product) & frame["date"].between(date - days, date - 1)].mean()
            for product, date in zip(frame["product_id"], frame["date"], strict=True)
        ]
        np.testing.assert_allclose(column(features, f"level_vs_{days}_days"), level - usual, atol=1e-4)


def test_the_default_and_every_variant_pass_the_leak_check():
    raw = simulate_days(60, 4)
    recipe, _ = table_of(raw)
    assert list(recipe.variants()) == ["interpolate", "drop", "wavelets"]
    for changes in [{}, *recipe.variants().values()]:
        variant, frame, features = prepared(raw, **override(recipe.job, changes).options)
        check_causal(variant, frame, np.arange(len(frame)), features)
        assert ("wavelet_trend" in features.names) == variant.options.wavelets
        assert np.isfinite(variant.sequences(frame, np.arange(len(frame)))).all()


def test_the_latest_wavelet_detail_is_the_last_two_slots():
    _, _, features = prepared(mornings([1, 1, 0.5, 1.5]), wavelets=True)
    assert column(features, "wavelet_latest_1")[0] == pytest.approx(np.log(1.51 / 0.51) / 2**0.5)


def test_a_zero_target_is_left_unlabelled_in_the_open():
    recipe, frame, _ = prepared(mornings([1, 1, 1, 1], [NAN, 1, 1, 1]).assign(TARGET=[0, 5]))
    labels = recipe.labels(frame)
    np.testing.assert_array_equal(labels.values, [[NAN], [5]])
    assert "1 of 2 rows have empty slots" in labels.notes[0]
    assert "09:30:00 (50.0%)" in labels.notes[0]
    assert labels.notes[1].startswith("Rows whose TARGET is 0: 1. MAPE is undefined")


def test_the_fallback_is_the_product_s_best_constant_for_mape():
    y, product = np.array([10, 11, 12, 100, 1000, 5000.0]), pd.Series(list("AAAAAB"), dtype="category")
    rule = fit_constants(y, product, np.zeros(6, dtype=bool))
    assert constants(rule, pd.Series(["B", "A", "new", None], dtype="category")).tolist() == [
        5000,
        11,
        11,
        11,
    ]


def test_the_fallback_learns_that_empty_rows_are_quiet():
    empty = np.arange(220) < 20
    product = pd.Series(["A"] * 220, dtype="category")
    assert constants(fit_constants(np.where(empty, 2.0, 10.0), product, empty), product[:1]).tolist() == [2]


def test_the_gate_quarantines_bad_rows_and_reports_gaps_by_row_and_slot(tmp_path):
    raw = simulate_days(30, 4, flaws=False).astype({"date": float})
    raw.loc[:9, "09:30:00"] = raw.loc[10, SLOT_NAMES] = raw.loc[11, "TARGET"] = raw.loc[12, "date"] = NAN
    raw.loc[20, "10:00:00"], raw.loc[21, "10:00:00"], raw.loc[22:23, "TARGET"] = -1, np.inf, [-1, 0]
    recipe, table = table_of(raw)
    verdict = run_gate(recipe, Snapshot.of(table, tmp_path), tmp_path, own_data=False)
    assert (verdict.passed, verdict.quarantined) == (True, 4)
    noted = {f.name: f.count for f in verdict.findings if f.name and not f.passed}
    assert noted == {"sparse_slots": 1, "gaps": 11, "sparse_rows": 1, "unlabelled": 1, "zero_target": 1}


@pytest.mark.parametrize(("dropped", "message"), [(["TARGET"], "labels: "), (["9:30", "09:35"], "09:30:00")])
def test_data_without_labels_or_slots_is_refused_with_the_remedy(dropped, message):
    with pytest.raises(DataError, match=message):
        table_of(mornings([1, 1, 1, 1]).drop(columns=dropped))


def test_the_suggested_labels_are_those_with_the_sample_s_ids(tmp_path):
    Volume.simulate(tmp_path, 200)
    sample = pd.read_csv(tmp_path / "train.csv")
    (tmp_path / "example.csv").write_text("ID,TARGET\n9999,1\n")
    assert Volume.suggest(sample, tmp_path / "train.csv") == {"labels": str(tmp_path / "labels.csv")}
    assert Volume.suggest(sample.iloc[:, :4], tmp_path / "train.csv") is None
