import numpy as np
import pytest

from foldcast.models import model_class
from foldcast.models.base import Sample, Setup, resolve

pytestmark = [pytest.mark.neural, pytest.mark.parametrize("name", ["lstm", "cnn"])]


@pytest.fixture(autouse=True)
def _torch():
    pytest.importorskip("torch")


def planted(seed, rows=3000):
    """Windows of 12 steps and 3 channels. The signal is in the order of one channel's steps."""
    windows = np.random.default_rng(seed).normal(size=(rows, 12, 3)).astype(np.float32)
    return windows.reshape(rows, -1), windows[:, -2, 1] - windows[:, -5, 1]


def fitted(name, x, y, classes=0):
    sample = Sample(x, y.astype(np.float32), np.ones(len(y), np.float32))
    return model_class(name).fit(sample, Setup(classes, resolve(), {"channels": 3}), 1)


def test_a_planted_value_is_learnt_in_its_own_unit(name):
    (x, signal), (later, truth) = planted(0), planted(1)
    noise = np.random.default_rng(2).normal(size=len(signal))
    forecast = fitted(name, x, 500 + 100 * (signal + noise)).predict(later, 1)
    assert np.std((forecast[:, 0] - 500) / 100 - truth) < 0.5 * truth.std()
    assert abs(forecast.mean() - 500) < 20


def test_a_planted_class_is_learnt(name):
    (x, signal), (later, truth) = planted(0), planted(1)
    shares = fitted(name, x, signal > 0, classes=2).predict(later, 1)
    assert shares.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert np.mean(shares.argmax(axis=1) == (truth > 0)) > 0.9


def test_noise_teaches_nothing_and_the_same_seed_gives_the_same_network(name):
    x, noise = planted(0, rows=1000)[0], np.random.default_rng(3).normal(size=1000)
    first, second = (fitted(name, x, noise).predict(planted(1)[0], 1) for _ in range(2))
    assert np.array_equal(first, second)
    assert first.std() < 0.5
