import itertools

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from foldcast.research.dependence import by_chance, dependence
from foldcast.research.mic import best_information, mic

X = np.linspace(-1, 1, 400)


@pytest.mark.parametrize("y", [X, -(X**3), X**2, np.sin(4 * np.pi * X), X > 0])
def test_mic_of_a_noiseless_function_is_one(y):
    assert mic(X, y) > 0.9


def test_mic_falls_with_noise_and_is_symmetric():
    noise = np.random.default_rng(0).normal(size=len(X))
    found = [mic(X, X**2 + size * noise) for size in (0, 0.2, 100)]
    assert found == sorted(found, reverse=True)
    assert found[-1] < 0.25
    assert mic(X, X + noise) == mic(X + noise, X) == mic(np.exp(X), X + noise)


def test_mic_of_two_flags_is_their_mutual_information_in_bits():
    x, y = np.repeat([0, 0, 1, 1], [30, 10, 10, 30]), np.repeat([0, 1, 0, 1], [30, 10, 10, 30])
    assert mic(x, y) == pytest.approx(1 + 0.75 * np.log2(0.75) + 0.25 * np.log2(0.25))
    assert mic(x, np.zeros(80)) == 0


def test_the_best_columns_are_those_that_trying_every_edge_finds():
    random = np.random.default_rng(1)
    clump, row = random.integers(8, size=100), random.integers(3, size=100)
    counts = np.bincount(clump * 3 + row, minlength=24).reshape(8, 3)
    slow = [
        max(mutual_info_score(np.digitize(clump, e), row) for e in itertools.combinations(range(1, 8), edges))
        for edges in (1, 2, 3)
    ]
    assert best_information(counts, 4) == pytest.approx(slow)


def test_a_u_shape_escapes_the_correlations_but_not_the_information_measures():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 1000)
    y = x**2 + random.normal(0, 0.1, 1000)
    x[::10] = np.nan
    found, chance = dependence(x, y, classes=False), by_chance(y, classes=False)
    assert max(abs(found.pearson), abs(found.spearman)) < 0.1
    assert found.information > 5 * chance.information
    assert found.mic > 2 * chance.mic


def test_a_constant_or_absent_feature_has_no_dependence_figures():
    for x in (np.ones(400), np.full(400, np.nan)):
        assert np.isnan(list(vars(dependence(x, X, classes=False)).values())).all()
