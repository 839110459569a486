"""What the recipe makes of a table, without training."""

import numpy as np
import pandas as pd
import pytest

from foldcast.errors import DataError, JobError
from foldcast.features import compute_features
from foldcast.jobfile import load_job
from foldcast.recipes import recipe_for
from foldcast.recipes.tabular.features import Levels, date_parts
from foldcast.recipes.tabular.recipe import Tabular
from foldcast.rows import bad_rows, read_job_rows

X = [0.5, 1.5, 2.5, 0.5] * 6


@pytest.fixture
def learned(tmp_path, write_job):
    """learned(columns, **settings) gives the recipe that has learned these columns, and its rows."""

    def learn(columns, **settings):
        pd.DataFrame(columns).to_csv(tmp_path / "train.csv", index=False)
        job = write_job(tmp_path, **{"recipe": "tabular", "data": "train.csv", "target": "y"} | settings)
        recipe = recipe_for(load_job(job))
        frame = read_job_rows(recipe).frame
        return recipe.learn(frame), frame

    return learn


def feature_names(recipe, frame):
    return compute_features(recipe, frame, np.arange(len(frame))).names


@pytest.mark.parametrize(
    ("written", "options", "classes"),
    [
        (["yes", "no"], {}, ("no", "yes")),
        (["yes", "no"], {"positive": "no"}, ("yes", "no")),
        ([1, 0], {}, (0, 1)),
        ([1, 0], {"positive": 0}, (1, 0)),
        ([1, -1, None], {}, (-1, 1)),
        ([True, False], {}, (False, True)),
        ([True, False], {"positive": False}, (True, False)),
        (["TRUE", "FALSE"], {}, ("FALSE", "TRUE")),
        ([0.5, 1.5], {}, (0.5, 1.5)),
        ([10, 9, 2], {}, (2, 9, 10)),
        (["007", "010", "1"], {}, ("1", "007", "010")),
        (["b", "a", "None"], {}, ("None", "a", "b")),
        ([0.5, 1.5, 2.5], {}, ()),
        (list(range(12)), {}, ()),
        (list(range(12)), {"task": "multiclass"}, tuple(range(12))),
        ([1, 2, 3], {"task": "regression"}, ()),
    ],
)
def test_the_task_is_inferred_or_stated_and_classes_stay_as_written(learned, written, options, classes):
    recipe, frame = learned({"x": X, "y": written * (24 // len(written))}, options=options)
    assert repr(recipe.targets[0].classes) == repr(classes)
    assert recipe.metric_name == ("log_loss" if classes else "rmse")
    values = recipe.labels(frame).values[: len(written), 0]
    assert [None if np.isnan(v) else classes[int(v)] if classes else v for v in values] == written


@pytest.mark.parametrize(
    ("written", "options", "classes", "bad"),
    [
        (["yes", "no"] * 50 + ["Yes", "N O"], {}, ("no", "yes"), 0),
        (["yes", "no"] * 30 + ["YES", "NO"] * 20, {}, ("no", "yes"), 0),
        ([*"abc"] * 30 + ["A"], {}, ("a", "b", "c"), 0),
        ([*"abcA"] * 30, {}, ("A", "a", "b", "c"), 0),
        (["yes", "no"] * 50 + ["yse", "Yes"], {}, ("no", "yes"), 1),
        (["yes", "no"] * 50 + ["yse"], {"task": "binary"}, ("no", "yes"), 1),
        ([0, 1] * 50 + [11, 0.5], {}, (0, 1), 2),
        ([0, 1] * 50 + [2], {}, (0, 1, 2), 0),
        (["buy", "sell"] * 50 + ["hold"], {}, ("buy", "hold", "sell"), 0),
        (["yes", "no"] * 50 + ["Yes"], {"task": "multiclass"}, ("Yes", "no", "yes"), 0),
        (["yes", "no"] * 2000 + ["maybe"] * 30, {}, ("maybe", "no", "yes"), 0),
    ],
)
def test_a_mistyped_label_does_not_change_the_task(learned, written, options, classes, bad):
    recipe, frame = learned({"x": np.resize(X, len(written)), "y": written}, options=options)
    assert (recipe.targets[0].classes, bad_rows(recipe, frame).sum()) == (classes, bad)
    assert np.isnan(recipe.labels(frame).values).sum() == bad


def test_a_label_that_arrives_in_another_case_is_scored_as_its_class(learned):
    recipe, _ = learned({"x": X, "y": ["yes", "no"] * 12})
    labels = recipe.labels(pd.DataFrame({"y": ["YES", "No", "yse"]}))
    np.testing.assert_array_equal(labels.values[:, 0], [1, 0, np.nan])


@pytest.mark.parametrize(
    ("written", "options", "message"),
    [
        (["a"] * 24, {}, "is always a"),
        (["2024-01-01", "2024-01-02"] * 12, {}, "holds dates"),
        (["a", "b", "c"] * 8, {"task": "binary"}, "3 classes .*, not two"),
        (["a", "b"] * 12, {"positive": "c"}, "options.positive is 'c', and y has the classes a, b"),
        ([f"n{n}" for n in range(120)], {}, "120 classes .* limit is 100"),
    ],
)
def test_a_target_that_cannot_be_learned_is_explained(learned, written, options, message):
    with pytest.raises((DataError, JobError), match=message):
        learned({"x": X * (len(written) // 24), "y": written}, options=options)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": None}, "needs the label column"),
        ({"options": {"group": "y"}}, "name a column twice"),
        ({"options": {"time": "x", "order": "z"}}, "only one of time and order"),
        ({"categorical": ["z"]}, "missing column 'z'"),
    ],
)
def test_a_job_that_does_not_fit_is_explained(learned, settings, message):
    with pytest.raises((DataError, JobError), match=message):
        learned({"x": X, "y": X}, **settings)


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("ID", np.arange(24) * 7, True),
        ("PassengerId", np.arange(24) * 7, True),
        ("order_id", [f"o{n}" for n in range(24)], True),
        ("anything", np.arange(24) + 100, True),
        ("client_id", np.arange(24) // 2, False),
        ("paid", np.arange(24) * 7, False),
        ("bid", np.arange(24) * 7, False),
    ],
)
def test_an_id_is_found_and_is_no_feature(learned, name, values, is_id):
    recipe, frame = learned({name: values, "x": X, "y": X})
    assert recipe.id_column == (name if is_id else None)
    assert feature_names(recipe, frame) == (["x"] if is_id else [name, "x"])


def test_the_id_can_be_named_or_waived(learned):
    columns = {"id": range(24), "ticket": np.arange(24) * 7, "x": X, "y": X}
    assert feature_names(*learned(columns, options={"id": "ticket"})) == ["x"]
    assert feature_names(*learned(columns, options={"id": False})) == ["id", "ticket", "x"]


def test_rows_that_two_files_share_count_once_if_they_have_an_id(learned, tmp_path):
    table = pd.DataFrame({"id": range(24), "colour": [*"abc"] * 8, "y": X})
    table[10:].to_csv(tmp_path / "later.csv", index=False)
    recipe, frame = learned(table[:20], data=["train.csv", "later.csv"])
    assert (recipe.id_column, len(frame)) == ("id", 24)
    table[10:].drop(columns="id").to_csv(tmp_path / "later.csv", index=False)
    recipe, frame = learned(table[:20].drop(columns="id"), data=["train.csv", "later.csv"])
    assert (recipe.id_column, len(frame)) == (None, 34)


def test_free_text_empty_columns_and_the_group_are_no_features(learned):
    columns = {"x": X, "note": [f"note {n}" for n in range(24)], "empty": None, "desk": [*"ab"] * 12, "y": X}
    assert feature_names(*learned(columns, options={"group": "desk"})) == ["x"]
    assert feature_names(*learned(columns, features={"exclude": ["note"]})) == ["x", "desk"]


def test_labels_are_joined_from_a_second_file(learned, tmp_path):
    pd.DataFrame({"ID": [3, 1, 99], "y": ["no", "yes", "no"]}).to_csv(
        tmp_path / "y.csv", sep=";", index=False
    )
    recipe, frame = learned({"id": range(24), "x": X}, labels="y.csv")
    np.testing.assert_array_equal(recipe.labels(frame).values[:4, 0], [np.nan, 1, np.nan, 0])


def test_labels_need_an_id_to_be_joined_on(learned):
    with pytest.raises(DataError, match="no column looks like an ID"):
        learned({"x": X}, labels="y.csv")


def test_codes_keep_the_order_of_levels_and_unseen_ones_fall_between():
    numbers = Levels.of(["10", "9", "200"]).codes(pd.Series(["9", "10", "200", "50", "new", None]))
    np.testing.assert_array_equal(numbers, [1, 3, 5, 4, 6, np.nan])
    assert Levels.of(["b", "d"]).codes(pd.Series([*"abcde"])).tolist() == [0, 1, 2, 3, 4]
    assert Levels.of(["01", "1"]).codes(pd.Series(["1", "01"])).tolist() == [3, 1]


def test_long_numbers_stay_apart_as_levels():
    levels = ["90071992547409931", "90071992547409932"]
    assert Levels.of(levels).codes(pd.Series(levels)).tolist() == [1, 3]


def test_a_date_becomes_features(learned):
    parts = date_parts(pd.Series(pd.to_datetime(["1970-02-03 06:00", None])))
    np.testing.assert_array_equal(np.transpose(parts), [[33.25, 2, 3, 1, 6], [np.nan] * 5])
    names = feature_names(*learned({"on": ["2024-01-31", "2024-02-01"] * 12, "y": X}))
    assert names == ["on (days)", "on (month)", "on (day of month)", "on (weekday)", "on (hour)"]


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, "stratified"),
        ({"group": "n"}, "grouped"),
        ({"time": "on"}, "walk_forward"),
        ({"order": "n"}, "walk_forward"),
    ],
)
def test_folds_follow_the_columns_that_the_job_names(learned, options, kind):
    columns = {"x": X, "n": [1, 2] * 12, "on": ["2024-01-31", "2024-02-01"] * 12, "y": X}
    assert learned(columns, options=options)[0].fold_kind == kind


def test_suggest_finds_the_target_and_the_codes(tmp_path):
    sample = pd.DataFrame({"id": range(24), "won": X, "MGR_ID": [5, 9] * 12, "zip": [1, 2] * 12, "size": X})
    assert Tabular.suggest(sample, tmp_path / "train.csv") == {
        "target": "size",
        "categorical": ["MGR_ID", "zip"],
    }
    assert Tabular.suggest(sample.rename(columns={"won": "Label"}), tmp_path)["target"] == "Label"
    sample.drop(columns="won").to_csv(tmp_path / "test.csv", index=False)
    assert Tabular.suggest(sample, tmp_path / "train.csv")["target"] == "won"
