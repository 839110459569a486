import pytest

from foldcast.errors import JobError
from foldcast.job import Job
from foldcast.models.base import resolve
from foldcast.research.candidates import grid_settings, with_settings
from foldcast.research.search import Search, search_space
from foldcast.research.tuning import best


def loss_by_stage(settings):
    yield from [abs(settings["row_share"] - 0.8) + abs(settings["column_share"] - 0.3)] * 2


def searched(file, trials, evaluate=loss_by_stage):
    search = Search(file, search_space(resolve()), maximise=False, seed=0)
    while len(search.trials) < trials:
        search.advance(evaluate, stages=2)
    return search.trials


def test_a_search_closes_in_on_the_best_and_prunes_poor_trials(tmp_path):
    trials = searched(tmp_path / "search.json", 25)
    pruned = [trial for trial in trials if trial.pruned]
    assert best(trials, sign=-1).score <= 0.101
    assert pruned
    assert all(len(trial.scores) == 1 and trial.score > best(trials, -1).score for trial in pruned)


def test_an_interrupted_search_goes_on_as_an_unbroken_one_would(tmp_path):
    def interrupted(settings):
        yield 0.0
        raise KeyboardInterrupt

    searched(tmp_path / "broken.json", 7)
    with pytest.raises(KeyboardInterrupt):
        searched(tmp_path / "broken.json", 10, interrupted)
    resumed, unbroken = searched(tmp_path / "broken.json", 10), searched(tmp_path / "whole.json", 10)
    assert [(t.settings, t.scores) for t in resumed] == [(t.settings, t.scores) for t in unbroken]


def job(**settings):
    return Job(name="grid", recipe="crypto", data="bars.csv", **settings)


def test_a_grid_crosses_shared_and_native_parameters_over_the_jobs_own():
    spec = job(params={"rounds": 7}, tune={"grid": {"depth": [2, 3], "lightgbm.boosting": ["gbdt", "dart"]}})
    grid = grid_settings(spec)
    assert [tuple(settings.values()) for settings in grid] == [
        (2, "gbdt"),
        (2, "dart"),
        (3, "gbdt"),
        (3, "dart"),
    ]
    last = with_settings(spec, grid[-1])
    assert (last.params.rounds, last.params.depth, last.native) == (7, 3, {"lightgbm": {"boosting": "dart"}})


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"dept": [2]}, "tune.grid has 'dept'. Use one of rounds"),
        ({"xgboost.eta": [0.1]}, "one of the job's models, as in lightgbm.NAME"),
        ({"depth": []}, "lists no value for depth"),
        ({"depth": [2, 99]}, "tune.grid.depth: .* not 99"),
    ],
)
def test_a_wrong_grid_is_explained(grid, message):
    with pytest.raises(JobError, match=message):
        grid_settings(job(models=["lightgbm"], tune={"grid": grid}))
