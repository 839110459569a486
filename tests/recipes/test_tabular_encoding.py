import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import TargetEncoder as Oracle

from foldcast.recipes.base import Target
from foldcast.recipes.tabular.encoding import SMOOTHING, WATCHED, TargetEncoder
from foldcast.rows import CLOCK

BINARY, VALUE = Target("y", (0, 1)), Target("y")


def encode(x, y, target=BINARY, rows=None, **settings):
    """The encoder, what it fitted, and the training rows' columns. Columns are named a, b, c, …"""
    x = np.asarray(x, dtype=np.float32).reshape(len(y), -1)
    names = list("abcdefgh"[: x.shape[1]])
    encoder = TargetEncoder(frozenset(names), **settings)
    fitted, columns = encoder.fit(x, names, np.float32(y), target, pd.DataFrame(rows, index=range(len(y))))
    return encoder, fitted, pd.DataFrame(columns, columns=fitted["names"])


def test_new_rows_get_the_smoothed_mean_and_unseen_levels_the_overall_one():
    encoder, fitted, _ = encode([1, 1, 1, 3, 3, np.nan], [1, 1, 1, 0, 0, 0])
    means = encoder.apply(fitted, np.float32([[1], [3], [np.nan], [2]]))
    assert means[:, 0].tolist() == pytest.approx([4.5 / 6, 1.5 / 5, 1.5 / 4, 0.5])


def test_a_training_row_gets_the_mean_of_the_others():
    _, _, own = encode([1, 1, 1, 3, 3, np.nan], [1, 1, 1, 0, 0, 0])
    assert own["a (mean)"].tolist() == pytest.approx([0.7, 0.7, 0.7, 1.5 / 4, 1.5 / 4, 0.5])


@pytest.mark.parametrize(
    ("target", "kind"), [(BINARY, "binary"), (Target("y", (0, 1, 2)), "multiclass"), (VALUE, "continuous")]
)
def test_means_agree_with_scikit_learn(target, kind):
    random = np.random.default_rng(0)
    x, new = random.integers(40, size=(300, 2)), random.integers(45, size=(100, 2))
    y = random.integers(target.width, size=300) if target.classes else random.normal(size=300)
    encoder, fitted, _ = encode(x, y, target)
    expected = Oracle(smooth=SMOOTHING, target_type=kind).fit(x, y).transform(new)
    np.testing.assert_allclose(encoder.apply(fitted, np.float32(new)), expected, atol=1e-6)


def test_a_rows_own_label_does_not_reach_its_mean():
    random = np.random.default_rng(0)
    x, y = random.integers(30, size=200), random.normal(size=200)
    changed = y.copy()
    changed[[0, 1]] += [5, -5]  # the overall mean stays
    x[1] = 99
    before, after = (encode(x, own, VALUE)[2]["a (mean)"] for own in (y, changed))
    assert after[0] == pytest.approx(before[0], abs=1e-6)
    assert not np.allclose(after[x == x[0]], before[x == x[0]])


def test_rows_that_early_stopping_watches_inform_no_other_training_row():
    encoder, fitted, own = encode([1, 1, 1, 1], [0, 0, 1, 1], rows={WATCHED: [False, False, True, True]})
    assert own["a (mean)"].tolist() == pytest.approx([1.5 / 4, 1.5 / 4, 1.5 / 5, 1.5 / 5])
    assert encoder.apply(fitted, np.float32([[1]])).tolist() == [[0.5]]


@pytest.mark.parametrize("column", ["desk", CLOCK])
def test_a_level_that_lives_in_one_group_or_time_says_nothing(column):
    level = np.repeat(np.arange(20), 10)
    _, _, own = encode(level, level % 2, rows={column: level}, group="desk")
    assert own["a (mean)"].unique().tolist() == [0.5]


def test_counts_leave_the_row_itself_out():
    level = np.repeat(np.arange(100), 4)
    encoder, fitted, own = encode(level, level % 2, budget=0)
    assert own["a (count)"].unique().tolist() == [3]
    assert encoder.apply(fitted, np.float32([[5], [100]]))[:, 1].tolist() == [4, 0]


def test_the_pair_that_tells_is_found_and_columns_of_noise_are_left_alone():
    random = np.random.default_rng(0)
    x = random.integers(8, size=(3000, 5))
    _, _, own = encode(x, (x[:, 1] + x[:, 3]) % 2, budget=1)
    assert list(own) == ["b × d (mean)", "b × d (count)"]


def test_wider_combinations_grow_from_narrower_ones():
    random = np.random.default_rng(0)
    x = random.integers(5, size=(5000, 5))
    y = sum(random.normal(size=(5,) * width)[tuple(x[:, :width].T)] for width in (2, 3, 4))
    _, _, own = encode(x, y, VALUE, budget=32)
    assert {"a × b (mean)", "a × b × c (mean)", "a × b × c × d (mean)"} <= set(own)


@pytest.mark.parametrize(("levels", "rows", "is_kept"), [(8, 3000, False), (8, 1000, True), (24, 6000, True)])
def test_well_filled_pairs_that_one_small_column_leads_to_are_left_to_the_trees(levels, rows, is_kept):
    random = np.random.default_rng(0)
    a, b = random.integers(levels, size=rows), random.integers(8, size=rows)
    y = 2 * (a % 2) + (a + b) % 2 + random.normal(size=rows)
    assert ("a × b (mean)" in encode(np.column_stack([a, b]), y, VALUE, budget=8)[2]) == is_kept


@pytest.mark.parametrize(("strength", "gains"), [(0.2, True), (0, False)])
def test_a_sparse_table_gets_faint_combinations_only_beside_clear_ones(strength, gains):
    random = np.random.default_rng(0)
    x = random.integers(64, size=(16_000, 8))
    pairs = sum(random.normal(size=(64, 64))[x[:, a], x[:, b]] for a in range(8) for b in range(a))
    y = strength * pairs + random.normal(size=len(x))
    usual, sparse = (set(encode(x, y, VALUE, budget=48, sparse=flag)[2]) for flag in (False, True))
    assert usual < sparse if gains else usual == sparse


def test_a_copy_of_a_column_adds_nothing():
    level = np.random.default_rng(0).integers(30, size=500)
    _, _, own = encode(np.column_stack([level, level + 50]), level % 2, budget=8)
    assert list(own) == ["a (mean)"]


def test_a_few_levels_are_left_to_their_codes():
    level = np.arange(500) % 10
    assert encode(level, level % 2, budget=8)[2].shape == (500, 0)


def test_random_labels_leave_nothing_to_encode():
    random = np.random.default_rng(1)
    x = random.integers(30, size=(2000, 4))
    encoder, fitted, own = encode(x, random.integers(2, size=2000), budget=32)
    assert own.shape == encoder.apply(fitted, np.float32(x)).shape == (2000, 0)
