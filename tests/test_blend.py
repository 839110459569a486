import numpy as np
import pytest

from foldcast.blend import blend

RANDOM = np.random.default_rng(0)
Y = RANDOM.standard_normal(5000)
FOLD, ONES = np.repeat(np.arange(5), 1000), np.ones(5000)


def noisy(size):
    return (Y + size * RANDOM.standard_normal(5000))[:, None]


def test_weights_are_chosen_where_one_model_is_clearly_better():
    result = blend([noisy(0.2), noisy(2), -noisy(0.2)], Y, ONES, FOLD, "auto")
    assert result.method == "weights"
    assert result.weights.sum() == pytest.approx(1)
    assert result.weights[0] > 0.95
    assert result.weights[2] == 0


def test_the_mean_is_kept_where_models_are_alike():
    forecasts = [noisy(1), noisy(1), noisy(1)]
    result = blend(forecasts, Y, ONES, FOLD, "auto")
    assert result.method == "mean"
    assert blend(forecasts, Y, ONES, FOLD, "mean").forecast == pytest.approx(np.mean(forecasts, axis=0))


@pytest.mark.parametrize("method", ["auto", "weights"])
def test_a_folds_labels_have_no_say_in_its_blend(method):
    forecasts = [noisy(0.5), noisy(1)]
    changed = np.where(FOLD == 2, forecasts[1][:, 0], Y)
    before, after = (blend(forecasts, y, ONES, FOLD, method).forecast for y in (Y, changed))
    assert after[FOLD == 2] == pytest.approx(before[FOLD == 2])
    assert after[FOLD == 1] != pytest.approx(before[FOLD == 1])


def test_blended_probabilities_sum_to_one():
    forecasts = [RANDOM.dirichlet([1, 1, 1], 5000) for _ in range(2)]
    result = blend(forecasts, forecasts[0].argmax(axis=1), ONES, FOLD, "weights")
    assert result.forecast.sum(axis=1) == pytest.approx(ONES)
    assert result.weights[0] > 0.9
