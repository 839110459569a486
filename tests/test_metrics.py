import numpy as np
import pytest
from sklearn import metrics as reference

from foldcast.bootstrap import Blocks, block_count, scores_by_group
from foldcast.metrics import METRICS

RANDOM = np.random.default_rng(0)
Y, WEIGHT = RANDOM.uniform(1, 5, 600), RANDOM.uniform(1, 3, 600)
VALUES = Y * RANDOM.lognormal(0, 0.5, 600)
CLASSES = RANDOM.choice(3, 600, p=[0.1, 0.8, 0.1])
CHANCES = RANDOM.dirichlet([1, 6, 1], 600) + 0.15 * np.eye(3)[CLASSES]
CHANCES /= CHANCES.sum(axis=1, keepdims=True)


def test_each_metric_agrees_with_an_independent_one():
    covariance = np.cov(Y, VALUES, aweights=WEIGHT)
    expected = {
        "correlation": covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]),
        "rmse": reference.root_mean_squared_error(Y, VALUES, sample_weight=WEIGHT),
        "mape": 100 * reference.mean_absolute_percentage_error(Y, VALUES, sample_weight=WEIGHT),
        "log_loss": reference.log_loss(CLASSES, CHANCES, sample_weight=WEIGHT),
        "macro_f1": reference.f1_score(
            CLASSES, CHANCES.argmax(axis=1), average="macro", sample_weight=WEIGHT
        ),
    }
    for name, value in expected.items():
        y, forecast = (CLASSES, CHANCES) if name in ("log_loss", "macro_f1") else (Y, VALUES)
        assert METRICS[name].score(y, forecast, WEIGHT) == pytest.approx(value), name


def test_a_constant_forecast_has_no_correlation():
    assert METRICS["correlation"].score(Y, np.full(600, 0.1)) == 0


def test_the_shrink_is_the_best_there_is():
    metric = METRICS["mape"]
    [shrink] = metric.fit_factors(Y, VALUES[:, None], WEIGHT)
    best = min(metric.score(Y, factor * VALUES, WEIGHT) for factor in np.linspace(0.3, 1.5, 500))
    assert shrink < 1
    assert metric.score(Y, shrink * VALUES, WEIGHT) <= best + 1e-9


def test_thresholds_come_close_to_an_exhaustive_search():
    metric, grid = METRICS["macro_f1"], np.exp(np.linspace(-1, 3, 30))
    fitted = metric.score(CLASSES, CHANCES * metric.fit_factors(CLASSES, CHANCES, np.ones(600)))
    assert fitted > metric.score(CLASSES, CHANCES) + 0.05
    assert fitted >= max(metric.score(CLASSES, CHANCES * [a, 1, b]) for a in grid for b in grid) - 0.01


def test_a_score_by_group_is_the_score_of_the_groups_rows():
    metric, group = METRICS["correlation"], np.arange(600) % 3
    for code, score in enumerate(scores_by_group(metric, Y, VALUES[:, None], WEIGHT, group, 10)):
        own = group == code
        assert score.value == pytest.approx(metric.score(Y[own], VALUES[own], WEIGHT[own]))
        assert score.low < score.value < score.high


def test_rows_of_one_time_share_a_block():
    assert Blocks.of(np.array([1, 1, 1, 2, 2, 3, 3, 3]), 2).of_row.tolist() == [0, 0, 0, 1, 1, 1, 1, 1]


def test_intervals_cover_zero_for_unrelated_series_with_overlapping_labels():
    random, clock, covered = np.random.default_rng(1), np.arange(3000), 0
    blocks = Blocks.of(clock, block_count(clock, horizon=16))
    for _ in range(200):
        y, forecast = (np.convolve(random.standard_normal(3015), np.ones(16), "valid") for _ in range(2))
        score = blocks.interval(blocks.resample(METRICS["correlation"], y, forecast[:, None], np.ones(3000)))
        covered += score.low <= 0 <= score.high
    assert 0.91 <= covered / 200 <= 0.99
