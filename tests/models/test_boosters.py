"""The three boosters behind the one protocol, and the faults that their users report."""

import gc
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
import pytest
from scipy.special import logit

from foldcast.errors import FoldcastError
from foldcast.job import BOOSTERS, Params
from foldcast.models import catboost, lightgbm, model_class, xgboost
from foldcast.models.base import Sample, Setup, resolve
from foldcast.models.naive import constant_forecast
from foldcast.stopping import STOP

each_booster = pytest.mark.parametrize("name", BOOSTERS)
each_task = pytest.mark.parametrize("classes", [0, 2, 3])


def sample(classes=0, rows=300, seed=0, noise=0.1):
    """Only the first of four features tells."""
    random = np.random.default_rng(seed)
    x = random.random((rows, 4), dtype=np.float32)
    y = x[:, 0] + random.normal(0, noise, rows)
    y = np.clip(y * classes // 1, 0, classes - 1) if classes else y
    return Sample(x, y.astype(np.float32), np.ones(rows, dtype=np.float32))


def setup_of(classes=0, native=None, **params):
    quick = Params(rounds=10, learning_rate=0.3, depth=3, leaf_rows=5, bins=32)
    return Setup(classes, resolve(quick, Params(**params)), native or {})


def fit(name, train, setup, watch=None):
    return model_class(name).fit(train, setup, 1, watch)


def test_leaves_follow_depth_unless_stated():
    assert resolve(Params(depth=5, leaves=9), Params(depth=3))["leaves"] == 8
    assert resolve(Params(depth=5), Params(leaves=9))["leaves"] == 9


@pytest.mark.parametrize(
    ("library", "names"),
    [
        (lightgbm, "learning_rate max_depth bagging_fraction feature_fraction lambda_l2 seed num_threads"),
        (xgboost, "eta max_depth subsample colsample_bytree lambda seed nthread"),
        (catboost, "learning_rate depth subsample rsm l2_leaf_reg random_seed thread_count"),
    ],
)
def test_shared_parameters_and_the_thread_count_reach_each_library(library, names):
    setup = replace(setup_of(learning_rate=0.07, depth=4, row_share=0.6, column_share=0.5, l2=9), seed=11)
    mapped = library.native_params(setup, 3)
    assert [mapped[name] for name in names.split()] == [0.07, 4, 0.6, 0.5, 9, 11, 3]


@pytest.mark.parametrize(
    ("name", "native", "shared"),
    [
        ("lightgbm", {"eta": 0.02}, {"learning_rate": 0.02}),
        ("lightgbm", {"n_estimators": 3}, {"rounds": 3}),
        ("lightgbm", {"reg_lambda": 50}, {"l2": 50}),
        ("lightgbm", {"subsample": 0.5}, {"row_share": 0.5}),
        ("xgboost", {"learning_rate": 0.02}, {"learning_rate": 0.02}),
        ("xgboost", {"n_estimators": 3}, {"rounds": 3}),
        ("xgboost", {"num_boost_round": 3}, {"rounds": 3}),
        ("xgboost", {"reg_lambda": 50}, {"l2": 50}),
        ("catboost", {"eta": 0.02}, {"learning_rate": 0.02}),
        ("catboost", {"num_trees": 3}, {"rounds": 3}),
        ("catboost", {"max_depth": 1, "verbose": False}, {"depth": 1}),
        ("catboost", {"subsample": 0.5}, {"row_share": 0.5}),
    ],
)
def test_a_native_parameter_wins_under_any_of_its_names(name, native, shared):
    train = sample()
    plain, by_native, by_shared = (
        fit(name, train, setup).predict(train.x, 1)
        for setup in (setup_of(), setup_of(native=native), setup_of(**shared))
    )
    np.testing.assert_array_equal(by_native, by_shared)
    assert not np.array_equal(by_native, plain)


@pytest.mark.parametrize("row_share", [0.7, 1.0])
@pytest.mark.parametrize(
    ("name", "native"),
    [
        ("lightgbm", {"boosting": "goss"}),
        ("lightgbm", {"data_sample_strategy": "goss"}),
        ("lightgbm", {"boosting_type": "rf"}),
        ("lightgbm", {"boosting": "dart"}),
        ("catboost", {"bagging_temperature": 1}),
        ("catboost", {"bootstrap_type": "MVS"}),
    ],
)
def test_other_ways_to_sample_rows_work_with_any_row_share(name, native, row_share):
    train = sample()
    model = fit(name, train, setup_of(native=native, row_share=row_share))
    assert np.corrcoef(model.predict(train.x, 1)[:, 0], train.y)[0, 1] > 0.8


@pytest.mark.parametrize(
    ("name", "objective"), [("lightgbm", "l2"), ("xgboost", "reg:squarederror"), ("catboost", "RMSE")]
)
def test_an_objective_for_another_task_is_refused(name, objective):
    with pytest.raises(ValueError, match="does not give the probabilities of 2 classes"):
        fit(name, sample(2), setup_of(2, {"objective": objective}))


@each_task
@pytest.mark.parametrize("name", [*BOOSTERS, "naive"])
def test_a_saved_model_forecasts_as_it_did(name, classes, tmp_path):
    train = sample(classes)
    model = fit(name, train, setup_of(classes))
    path = tmp_path / f"modèle{model.suffix}"
    model.save(path)
    loaded, forecast = model_class(name).load(path), model.predict(train.x, 1)
    assert forecast.shape == (300, classes or 1)
    np.testing.assert_array_equal(loaded.predict(train.x, 1), forecast)
    assert loaded.rounds == model.rounds
    if classes:
        np.testing.assert_allclose(forecast.sum(axis=1), 1, atol=1e-6)


@each_booster
def test_files_are_native_so_the_library_alone_loads_them(name, tmp_path):
    train = sample()
    model = fit(name, train, setup_of())
    model.save(path := tmp_path / f"model{model.suffix}")
    if name == "lightgbm":
        forecast = lightgbm.lightgbm.Booster(model_file=path).predict(train.x)
    elif name == "xgboost":
        forecast = xgboost.xgboost.Booster(model_file=path).inplace_predict(train.x)
    else:
        forecast = catboost.catboost.CatBoost().load_model(str(path)).predict(train.x)
    np.testing.assert_allclose(forecast, model.predict(train.x, 1)[:, 0], rtol=1e-6)


@each_booster
def test_early_stopping_keeps_the_best_round_also_after_loading(name, tmp_path):
    train, watch = sample(noise=0.5), sample(noise=0.5, seed=1)
    model = fit(name, train, setup_of(rounds=200, patience=5), watch)
    model.save(path := tmp_path / f"model{model.suffix}")
    loaded = model_class(name).load(path)
    errors = [
        np.mean((fit(name, train, setup_of(rounds=rounds)).predict(watch.x, 1)[:, 0] - watch.y) ** 2)
        for rounds in range(1, model.rounds + 4)
    ]
    assert loaded.rounds == np.argmin(errors) + 1
    assert np.mean((loaded.predict(watch.x, 1)[:, 0] - watch.y) ** 2) == pytest.approx(min(errors), rel=1e-5)


@each_booster
def test_the_seed_alone_decides_a_fit_even_beside_others(name):
    train, setup = sample(), setup_of(row_share=0.5, column_share=0.5)
    with ThreadPoolExecutor(3) as pool:
        models = pool.map(lambda seed: fit(name, train, replace(setup, seed=seed)), [1, 1, 2])
    first, again, other = (model.predict(train.x, 1) for model in models)
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@each_booster
def test_weights_count(name):
    x = np.tile(np.float32([[0], [1]]), (100, 1))
    y = np.tile(np.float32([0, 0, 1, 1]), 50)
    model = fit(name, Sample(x, y, 1 + 2 * y), setup_of(rounds=40))
    np.testing.assert_allclose(model.predict(x[:2], 1), 0.75, atol=0.01)


@each_booster
def test_the_stop_flag_ends_a_fit(name):
    STOP.set()
    try:
        with pytest.raises(FoldcastError):
            fit(name, sample(), setup_of(rounds=1_000_000))
    finally:
        STOP.clear()


@each_booster
def test_a_fit_writes_and_prints_nothing(name, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    train = sample(2)
    train.x[:, 3] //= 0.1
    model = fit(name, train, replace(setup_of(2, patience=2), categories=(3,)), train)
    model.importance(), model.contributions(train.x), model.predict(train.x, 1)
    assert list(tmp_path.iterdir()) == []
    assert capfd.readouterr() == ("", "")


@each_booster
@pytest.mark.parametrize("absent", [0, 1, 3])
def test_a_class_absent_from_training_keeps_its_column(name, absent, tmp_path):
    whole = sample(4)
    train = whole.take(whole.y != absent)
    model = fit(name, train, setup_of(4, patience=3), whole)
    model.save(path := tmp_path / f"model{model.suffix}")
    forecast = model_class(name).load(path).predict(train.x, 1)
    np.testing.assert_allclose(forecast.sum(axis=1), 1, atol=1e-6)
    assert forecast.shape[1] == 4
    assert absent not in forecast.argmax(axis=1)
    assert np.mean(forecast.argmax(axis=1) == train.y) > 0.6


@each_booster
def test_categories_may_be_missing_or_unseen(name):
    codes = np.tile(np.float32([1, 3, np.nan]), 100)[:, None]
    train = Sample(codes, np.tile(np.float32([0, 1, 1]), 100), np.ones(300, dtype=np.float32))
    model = fit(name, train, replace(setup_of(2), categories=(0,)))
    forecast = model.predict(np.float32([[1], [3], [np.nan], [99]]), 1)
    assert forecast[:3].argmax(axis=1).tolist() == [0, 1, 1]
    assert np.isfinite(forecast).all()


@each_booster
def test_infinite_and_missing_features_get_a_finite_forecast(name):
    model = fit(name, sample(), setup_of())
    odd = np.float32([[np.inf] * 4, [-np.inf] * 4, [np.nan] * 4])
    assert np.isfinite(model.predict(odd, 1)).all()


@each_task
@each_booster
def test_importance_and_contributions_find_the_feature_that_tells(name, classes):
    train = sample(classes)
    model = fit(name, train, setup_of(classes))
    shap, forecast = model.contributions(train.x), model.predict(train.x, 1)[:, -1].astype(float)
    assert shap.shape == train.x.shape
    assert model.importance().argmax() == np.abs(shap).mean(axis=0).argmax() == 0
    assert np.corrcoef(shap[:, 0], train.x[:, 0])[0, 1] > 0.7
    if classes < 3:  # they add up to the forecast, but for a constant
        assert np.ptp((logit(forecast) if classes else forecast) - shap.sum(axis=1)) < 1e-4


@pytest.mark.slow
@each_booster
def test_memory_does_not_grow_over_repeated_fits(name):
    train = sample(rows=100_000)

    def megabytes_after(fits):
        for _ in range(fits):
            fit(name, train, setup_of(rounds=2))
        gc.collect()
        return psutil.Process().memory_info().rss / 2**20

    settled = megabytes_after(10)
    assert megabytes_after(30) - settled < 30 * train.x.nbytes / 2**20 / 2


def test_the_naive_forecast_is_the_weighted_mean_or_the_smoothed_shares(tmp_path):
    assert constant_forecast(np.array([1.0, 5.0]), np.array([3.0, 1.0]), 0).tolist() == [2.0]
    assert (constant_forecast(np.array([0.0, 0, 1]), None, 3) * 4.5).tolist() == [2.5, 1.5, 0.5]
    fit("naive", sample(), setup_of()).save(tmp_path / "naive.json")
    assert json.loads((tmp_path / "naive.json").read_text())["features"] == 4
