from dataclasses import replace

import numpy as np
import pytest

from foldcast.dataset import END, build_dataset
from foldcast.errors import DataError
from foldcast.evaluation import BLEND, blocks_for, out_of_fold
from foldcast.fitting import plan_fit, run_fit
from foldcast.jobfile import load_job, override
from foldcast.recipes import recipe_for
from foldcast.research.holdout import in_fold, plan_tuning
from foldcast.research.tuning import judge
from foldcast.rows import CLOCK, bad_rows, read_job_rows
from foldcast.snapshot import Snapshot
from foldcast.splitting import prepare_fold


@pytest.fixture(scope="module")
def dataset_of(simulated_job, tmp_path_factory):
    def build(recipe, rows, **settings):
        job, folder = load_job(simulated_job(recipe, rows, **settings)), tmp_path_factory.mktemp("work")
        snapshot = Snapshot.of(read_job_rows(recipe_for(job)), folder)
        snapshot.mark(np.flatnonzero(bad_rows(recipe_for(job), snapshot.frame())), {})
        return build_dataset(job, snapshot, folder / "dataset")

    return build


@pytest.fixture(scope="module")
def bars(dataset_of):
    return dataset_of("crypto", 6000)


@pytest.mark.parametrize("kind", ["purged", "walk_forward", "shuffled"])
def test_no_label_that_the_search_sees_reaches_the_held_out_time(bars, kind, tmp_path):
    plan = plan_tuning(replace(bars, job=override(bars.job, {"folds": {"kind": kind}})), tmp_path)
    start, end = bars.rows()[CLOCK].to_numpy(), bars.rows()[END].to_numpy()
    trained, held_out = plan.split(plan.judge)
    seen = np.concatenate([trained, *(part for n in plan.numbers[:-1] for part in plan.split(n))])
    assert end[seen].max() < start[held_out].min()
    assert held_out[-1] == len(start) - 1
    assert len(held_out) / len(start) == pytest.approx(0.25, abs=0.01)
    assert plan.kind == kind.replace("shuffled", "purged")
    assert not plan.leaky


def test_classic_order_books_are_tuned_on_purged_folds(dataset_of, tmp_path):
    plan = plan_tuning(dataset_of("orderbook", 1800, options={"method": "classic"}), tmp_path)
    assert (plan.kind, plan.leaky) == ("purged", False)


def test_the_held_out_interval_is_that_of_a_plain_bootstrap(dataset_of, tmp_path):
    table = dataset_of("tabular", 600, models="lightgbm", folds={"k": 2})
    plan = plan_tuning(table, tmp_path)
    fits = [run_fit(plan_fit(prepare_fold(plan, 0, number), "lightgbm"), 1) for number in plan.numbers]
    held = in_fold(out_of_fold(plan, 0, fits), plan.judge)
    blocks = blocks_for(table.recipe, table.rows().take(held.rows), out_of_fold=False)
    resampled = blocks.resample(table.recipe.metric, held.y, held.forecasts[BLEND], held.weight)
    assert judge(plan, fits, fits).defaults == blocks.interval(resampled)


def test_rows_without_time_are_held_out_at_random(dataset_of, tmp_path):
    table = dataset_of("tabular", 1000)
    plan = plan_tuning(table, tmp_path)
    searched, held_out = plan.split(plan.judge)
    assert sorted([*searched, *held_out]) == list(range(len(table.rows())))
    assert sorted(np.concatenate([plan.split(n)[1] for n in plan.numbers[:-1]])) == list(searched)
    assert held_out.mean() / len(table.rows()) == pytest.approx(0.5, abs=0.08)


def test_too_little_history_is_refused(dataset_of, tmp_path):
    table = dataset_of("tabular", 220)
    with pytest.raises(DataError, match="rows are left to search on"):
        plan_tuning(replace(table, job=override(table.job, {"folds": {"k": 50}})), tmp_path)
