"""The small parts that the volume and order-book recipes share."""

import numpy as np
import pandas as pd
import pytest

from foldcast.recipes.base import Target
from foldcast.recipes.days import day_numbers, describe_day
from foldcast.recipes.ridge import RidgeForecasts
from foldcast.recipes.windows import Windows
from foldcast.rows import CLOCK


def test_calendar_dates_are_consecutive_across_months_and_read_back():
    days = day_numbers(np.array([20240228.0, 20240229, 20240301, 20241231, 20250101]))
    assert np.diff(days).tolist() == [1, 1, 305, 1]
    assert describe_day(int(days[2])) == "2024-03-01"


def test_counted_days_stay_and_bad_ones_are_zero():
    assert day_numbers(np.array([7, np.nan, np.inf, -1, 1e300])).tolist() == [7, 0, 0, 0, 0]


def test_windows_count_time_and_stop_at_the_start_of_their_run():
    clock, opens = np.array([0, 3, 9, 12, 3, 6]), np.array([True, False, False, False, True, False])
    windows = Windows(clock, opens, np.arange(6), step=3, longest=4)
    series = np.array([1, 2, 4, 8, 16, np.nan])
    assert windows.sums(series)(3).tolist() == [1, 3, 6, 12, 16, 16]
    assert windows.rows(3).tolist() == [1, 2, 2, 2, 1, 2]
    assert windows.earlier(series, 2).tolist() == [1, 1, 2, 4, 16, 16]


def fitted_ridge(x, y):
    encoder = RidgeForecasts(lambda y: {"linear": y}, penalty=2, code="series")
    rows = pd.DataFrame({CLOCK: np.arange(len(x)) // 4})
    return encoder, *encoder.fit(x, ["a", "b", "series"], y, Target("y"), rows)


@pytest.fixture
def sample():
    random = np.random.default_rng(0)
    x = random.integers(0, 4, (400, 3)).astype(np.float32)
    return x, x[:, 0] - 2 * x[:, 1] + x[:, 2] ** 2 + random.normal(size=400)


def test_ridge_with_offsets_matches_a_plain_solve_with_dummies(sample):
    x, y = sample
    encoder, fitted, _ = fitted_ridge(x, y)
    standard = (x[:, :2] - x[:, :2].mean(axis=0)) / x[:, :2].std(axis=0, ddof=1)
    design = np.column_stack([standard, np.ones(400), np.eye(4)[x[:, 2].astype(int)]])
    weights = np.linalg.solve(design.T @ design + np.diag([2, 2, 0, 3, 3, 3, 3]), design.T @ y)
    assert encoder.apply(fitted, x)[:, 0] == pytest.approx(design @ weights, abs=1e-4)
    unseen = np.array([[np.nan, np.nan, 9], [np.nan, np.nan, np.nan]], dtype=np.float32)
    assert encoder.apply(fitted, unseen)[:, 0] == pytest.approx(weights[2], abs=1e-4)


def test_a_training_row_s_ridge_forecast_ignores_its_own_label(sample):
    x, y = sample
    before, after = (fitted_ridge(x, labels)[2] for labels in (y, y + 100 * (np.arange(400) == 17)))
    assert before[17] == after[17]
    assert not np.allclose(before, after)
