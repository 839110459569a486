import json

import numpy as np
import pandas as pd
import pytest

from foldcast import load_job, monitor, publish, retrain
from foldcast.reading import FILE
from foldcast.recipes import recipe_for
from foldcast.rows import read_job_rows


def table(rows, levels, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({name: random.integers(levels, size=rows) + 0.5 for name in "ab"})
    return frame.assign(y=(frame["a"] / levels + random.random(rows) > 1).astype(int))


@pytest.fixture
def job(tmp_path, write_job):
    (tmp_path / "rows").mkdir()
    return write_job(tmp_path, recipe="tabular", data="rows", target="y", models=["lightgbm"])


def save(job, *frames):
    for number, frame in enumerate(frames):
        frame.to_csv(job.parent / "rows" / f"{number}.csv", index=False)


@pytest.mark.parametrize(
    ("levels", "first", "second", "expected"),
    [
        (10**6, slice(0, 200), slice(100, 300), 300),
        (3, slice(0, 200), slice(0, 300), 300),
        (3, slice(0, 100), slice(100, 300), 300),
    ],
    ids=["overlapping files", "cumulative files of alike rows", "separate files of alike rows"],
)
def test_rows_without_an_id_count_once(job, levels, first, second, expected):
    rows = table(300, levels)
    save(job, rows[first], rows[second])
    assert len(read_job_rows(recipe_for(load_job(job))).frame) == expected


def learned(job):
    recipe = recipe_for(load_job(job))
    frame = read_job_rows(recipe).frame
    return recipe.learn(frame), frame


@pytest.mark.parametrize("name", ["id", "order_id", "number"])
@pytest.mark.parametrize(
    "change", [{"age": 2}, {"note": "x"}, {"a": 0.25}, {"y": lambda rows: 1 - rows["y"]}], ids=" ".join
)
def test_a_later_export_wins_although_a_column_changed(job, name, change):
    rows = table(300, 100).assign(age=1).reset_index(names=name)
    save(job, rows[:200], rows[50:250], rows[100:].assign(**change))
    recipe, frame = learned(job)
    assert (recipe.id_column, frame[name].astype(int).tolist()) == (name, list(range(300)))
    assert frame[FILE].value_counts(sort=False).tolist() == [50, 50, 200]


def test_rows_without_an_id_count_once_although_a_column_was_added(job):
    rows = table(300, 10**6)
    save(job, rows[:200], rows[100:].assign(note="x"))
    assert len(learned(job)[1]) == 300


@pytest.mark.parametrize("levels", [2, 100])
def test_ids_that_restart_in_each_file_keep_their_rows_and_are_no_feature(job, levels):
    files = (table(200, levels, seed).assign(c=0, d=0, e=np.arange(200)[::-1] + seed) for seed in range(3))
    save(job, *(rows.reset_index(names="id") for rows in files))
    recipe, frame = learned(job)
    assert (len(frame), recipe.id_column, recipe.state["unused"]) == (600, None, ["id"])


def test_things_that_each_file_observes_anew_keep_their_rows_and_their_column(job):
    shops = table(200, 100).assign(c=np.arange(200) % 7).reset_index(names="shop_id")
    save(job, *(shops.assign(week=week, y=table(200, 100, week)["y"]) for week in (1, 2)))
    recipe, frame = learned(job)
    assert (len(frame), recipe.state["unused"]) == (400, [])


def test_a_later_copy_without_a_label_takes_none_away(job):
    rows = table(200, 100).reset_index(names="id")
    save(job, rows, rows.assign(y=np.nan, note="x"))
    assert learned(job)[1]["y"].count() == 200


def test_a_new_row_is_published_although_it_is_like_an_old_one(server, job):
    old, new = table(300, 3), table(40, 3, seed=1).assign(y=np.nan)
    save(job, old, new[:10])
    retrain(job)
    assert publish(job).rows == 10
    save(job, old, new)
    assert [publish(job).rows for _ in range(2)] == [30, 0]


def test_a_corrected_row_with_a_named_id_keeps_its_place_in_the_ledger(server, job):
    job.write_text(json.dumps(json.loads(job.read_text()) | {"options": {"id": "id"}}))
    rows = table(340, 100).reset_index(names="id")
    save(job, rows[:300], rows[300:].assign(y=np.nan))
    retrain(job)
    assert publish(job).rows == 40
    save(job, rows[:300], rows[300:].assign(b=1.5, added="later"))
    assert (publish(job).rows, monitor(job).health.scored) == (0, 40)
