import numpy as np
import pandas as pd
import pytest

from foldcast import load_job, monitor, publish, retrain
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


def test_a_new_row_is_published_although_it_is_like_an_old_one(server, job):
    old, new = table(300, 3), table(40, 3, seed=1).assign(y=np.nan)
    save(job, old, new[:10])
    retrain(job)
    assert publish(job).rows == 10
    save(job, old, new)
    assert [publish(job).rows for _ in range(2)] == [30, 0]


def test_a_corrected_row_keeps_its_place_in_the_ledger(server, job):
    rows = table(340, 100).reset_index(names="id")
    save(job, rows[:300], rows[300:].assign(y=np.nan))
    retrain(job)
    assert publish(job).rows == 40
    save(job, rows[:300], rows[300:].assign(b=1.5, added="later"))
    assert (publish(job).rows, monitor(job).health.scored) == (0, 40)
