import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from foldcast.folds import PurgedKFold, WalkForward, random_splits, steady_period

TWELVE = np.arange(12)
times = st.lists(st.integers(0, 300), min_size=20, max_size=80).map(np.array)


def listed(splits):
    return [(train.tolist(), valid.tolist()) for train, valid in splits]


def test_purged_folds_drop_overlapping_labels_and_the_embargo():
    assert listed(PurgedKFold(3, embargo=1).split(TWELVE, TWELVE + 1)) == [
        ([6, 7, 8, 9, 10, 11], [0, 1, 2, 3]),
        ([0, 1, 2, 10, 11], [4, 5, 6, 7]),
        ([0, 1, 2, 3, 4, 5, 6], [8, 9, 10, 11]),
    ]


def test_walk_forward_trains_only_on_labels_known_before_the_block():
    assert listed(WalkForward(2, period=4).split(TWELVE, TWELVE + 1)) == [
        ([0, 1, 2], [4, 5, 6, 7]),
        ([0, 1, 2, 3, 4, 5, 6], [8, 9, 10, 11]),
    ]


def test_new_rows_leave_closed_walk_forward_folds_as_they_were():
    before, after = (listed(WalkForward(2, 4).split(t, t + 1)) for t in (TWELVE[:10], TWELVE))
    assert before[0] == after[0]
    assert before[1][0] == after[1][0]


def test_the_default_period_holds_until_history_doubles():
    assert [steady_period(np.arange(days * 10), 5, 10) for days in (193, 365, 383, 385)] == [
        320,
        320,
        320,
        640,
    ]


def test_a_stray_time_does_not_stretch_the_folds():
    start = np.append(-(10**15), np.arange(11))
    assert [len(valid) for _, valid in PurgedKFold(3).split(start, start)] == [4, 4, 4]


@settings(derandomize=True, deadline=None)
@given(times, st.integers(0, 20), st.integers(0, 10), st.integers(2, 6))
def test_no_training_label_overlaps_a_validation_label(start, horizon, embargo, k):
    end = start + horizon
    splits = list(PurgedKFold(k, embargo).split(start, end))
    assert sorted(np.concatenate([valid for _, valid in splits])) == list(range(len(start)))
    for train, valid in splits:
        assert not ((start[train, None] <= end[valid] + embargo) & (end[train, None] >= start[valid])).any()


def test_groups_stay_whole_and_strata_are_spread():
    groups = np.repeat(np.arange(6), 2)
    for train, valid in random_splits(12, 3, 0, groups=groups):
        assert not set(groups[train]) & set(groups[valid])
    strata = np.array([0] * 8 + [1] * 3 + [2])
    assert [(strata[valid] == 1).sum() for _, valid in random_splits(12, 3, 0, strata)] == [1, 1, 1]
