import numpy as np
import pytest

from foldcast.errors import StoreError
from foldcast.models import model_class
from foldcast.models.base import Sample, Setup, resolve
from foldcast.models.unsaved import at_most

NAMES = ["ridge", "random_forest", "extra_trees", "adaboost"]


def planted(seed):
    """The first feature is the signal. The others have gaps, no values, one value, and an outlier."""
    x = np.random.default_rng(seed).normal(size=(400, 5)).astype(np.float32)
    x[::3, 1], x[:, 2], x[:, 3], x[0, 4] = np.nan, np.nan, 7, 1e30
    return x


def fitted(name, x, y, classes=0):
    sample = Sample(x, y.astype(np.float32), np.ones(len(y), np.float32))
    return model_class(name).fit(sample, Setup(classes, resolve()), 1)


@pytest.mark.parametrize("name", NAMES)
def test_a_value_is_learnt_through_messy_features(name):
    x, later = planted(0), planted(1)
    forecast = fitted(name, x, 3 * x[:, 0]).predict(later, 1)
    assert forecast.shape == (400, 1)
    assert np.corrcoef(forecast[:, 0], later[:, 0])[0, 1] > 0.85


@pytest.mark.parametrize("name", NAMES)
def test_a_class_that_the_fold_lacks_keeps_its_column(name):
    x, later = planted(0), planted(1)
    shares = fitted(name, x, 2 * (x[:, 0] > 0), classes=3).predict(later, 1)
    assert shares.sum(axis=1) == pytest.approx(1)
    assert 0 < shares[:, 1].min() <= shares[:, 1].max() < 0.001
    assert -np.log(shares[np.arange(400), 2 * (later[:, 0] > 0)]).mean() < 0.55


def test_a_compared_model_leaves_nothing_to_load(tmp_path):
    x = planted(0)
    model = fitted("ridge", x, x[:, 0])
    model.save(tmp_path / "model")
    assert (tmp_path / "model").read_bytes() == b""
    with pytest.raises(StoreError, match="only compared"):
        model.load(tmp_path / "model")


def test_sampling_rows_keeps_a_rare_class():
    y = np.zeros(10_000)
    y[1234] = 1
    assert at_most(Sample(y[:, None], y, y), 100, seed=0).y.sum() == 1
