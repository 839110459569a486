import math
import time
from typing import Annotated, Any

from prefect.states import Completed
from pydantic import Field

from foldcast.jobfile import load_job
from foldcast.research.candidates import grid_settings
from foldcast.research.tuning import best
from foldcast.retention import prune_fits
from foldcast.store import Store
from foldcast.tasks.data import read_fresh, validated
from foldcast.tasks.fits import build_features, check_hardware
from foldcast.tasks.research_tune import (
    full_trial,
    judge_winner,
    make_bench,
    publish_tuning,
    run_grid,
    run_search,
)
from foldcast.tasks.step import job_flow, job_run, turn

TRIALS = 20


@job_flow(name="tune")
def tune(
    job: str, trials: Annotated[int, Field(ge=0)] = 0, minutes: Annotated[float, Field(ge=0)] = 0
) -> Any:
    """Search for better parameters, and judge the winner on rows that the search never saw.

    Args:
        job: The path of the job file.
        trials: Search until there are this many trials, counting those of earlier runs on the same data.
            0 runs the job's tune.grid if it has one, else searches for `minutes`, else makes 20 trials.
        minutes: Start no trial after this many minutes. 0 sets no limit.
    """
    spec = load_job(job)
    grid = grid_settings(spec) if spec.tune.grid and not trials else []

    with turn(spec, "tune"), job_run(spec, "tune") as work:
        deadline = time.monotonic() + (60 * minutes or math.inf)
        check_hardware(spec)
        snapshot, _ = validated(spec, read_fresh(spec, work), work, own_data=False)
        dataset = build_features(spec, snapshot, work / "dataset")
        bench = make_bench(dataset, work / "folds")
        defaults = full_trial(bench, 0, {})
        if grid:
            tried, resumed = run_grid(bench, grid, deadline), 0
        else:
            tried, resumed = run_search(bench, trials or (math.inf if minutes else TRIALS), deadline)
        winner = best(tried, dataset.recipe.metric.sign)
        held_out = judge_winner(bench, winner)
        method = "grid" if grid else "search"
        outcome = publish_tuning(dataset, method, defaults, tried, resumed, winner, held_out, work)
        prune_fits(Store(spec.name))
    return Completed(message=" ".join(outcome.verdict[1:]), data=outcome)
