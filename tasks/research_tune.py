"""The steps of a tuning."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from foldcast.dataset import Dataset
from foldcast.evaluation import BLEND
from foldcast.files import remove, write_text
from foldcast.fitting import Fit, Fitted, plan_fit
from foldcast.reports.research_tune import write_tune_report
from foldcast.research import tuning
from foldcast.research.candidates import Settings, Trial, describe, mean_score, series_scores, with_settings
from foldcast.research.holdout import TuningPlan, plan_tuning
from foldcast.research.ruler import forecasts
from foldcast.research.search import Search, search_file, search_space
from foldcast.splitting import Fold
from foldcast.store import Store
from foldcast.tasks.fits import prepare_folds, run_fits
from foldcast.tasks.research_artifacts import show_tuning
from foldcast.tasks.step import say, step


@dataclass(frozen=True)
class Bench:
    plan: TuningPlan
    folds: list[Fold]

    @property
    def searched(self) -> list[int]:
        """The numbers of the folds that a search may see."""
        return self.plan.numbers[:-1]

    def planned(self, settings: Settings, numbers: Sequence[int]) -> list[Fit]:
        job = with_settings(self.plan.dataset.job, settings)
        return [plan_fit(f, model, job) for f in self.folds if f.number in numbers for model in job.models]

    def fit(self, settings: Settings, numbers: Sequence[int]) -> list[Fitted]:
        return run_fits(self.plan.dataset.job, self.planned(settings, numbers), progress=False)


@step(name="folds", task_run_name="hold out, then fold the rest")
def make_bench(dataset: Dataset, folder: Path) -> Bench:
    plan = plan_tuning(dataset, folder)
    return Bench(plan, prepare_folds(plan))


def full_trial(bench: Bench, number: int, settings: Settings) -> Trial:
    """Every search fold, with scores by model and by series. Its fits stay cached, so a grid resumes."""
    dataset, fits = bench.plan.dataset, bench.fit(settings, bench.searched)
    results = forecasts(bench.plan, fits)
    trial = Trial(
        number=number,
        settings=settings,
        scores=[mean_score(dataset, results)],
        pruned=False,
        seconds=sum(fitted.seconds for fitted in fits),
        by_model={model: mean_score(dataset, results, model) for model in dataset.job.models},
        by_series=series_scores(dataset, results),
    )
    _tell(trial)
    return trial


def run_grid(bench: Bench, grid: Sequence[Settings], deadline: float) -> list[Trial]:
    """`deadline` is on the monotonic clock. At least one trial is run."""
    trials: list[Trial] = []
    for number, settings in enumerate(grid, start=1):
        if trials and time.monotonic() > deadline:
            say(f"Time is up after {len(trials)} of {len(grid)} combinations. Run it again to go on.")
            break
        trials.append(full_trial(bench, number, settings))
    return trials


def run_search(bench: Bench, total: float, deadline: float) -> tuple[list[Trial], int]:
    """Search until there are `total` trials or time is up. Also returns how many an earlier run made."""
    dataset, own = bench.plan.dataset, bench.planned({}, bench.searched)
    space, maximise = search_space(own[0].setup.params), dataset.recipe.metric.higher_is_better
    search = Search(search_file(own), space, maximise, dataset.job.seed)
    resumed = len(search.trials)
    if resumed:
        say(f"Resuming after {resumed} trials." + (" Ask for more to go on." if resumed >= total else ""))
    # Two folds at a time: class thresholds and blend weights for one fold come from another.
    size = min(2, len(bench.searched) - 1)
    stages = [bench.searched[start : start + size] for start in range(0, len(bench.searched), size)]
    fits: list[Fitted] = []

    def evaluate(settings: Settings) -> Iterator[float]:
        for numbers in stages:
            fits.extend(bench.fit(settings, numbers))
            yield mean_score(dataset, forecasts(bench.plan, fits, [BLEND]))

    while len(search.trials) < total and (not search.trials or time.monotonic() < deadline):
        trial = search.advance(evaluate, len(stages))
        _tell(trial)
        if trial is not tuning.best(search.trials, dataset.recipe.metric.sign):
            for fitted in fits:  # a long search would otherwise crowd a retrain's fits out of the cache
                if not fitted.reused:
                    remove(fitted.fit.folder)
        fits.clear()
    return search.trials, resumed


def judge_winner(bench: Bench, winner: Trial) -> tuning.Judgement:
    say(f"Judging trial {winner.number} on the held-out rows.")
    own, tuned = (bench.fit(settings, bench.plan.numbers) for settings in ({}, winner.settings))
    return tuning.judge(bench.plan, own, tuned)


@step(name="publish", task_run_name="publish")
def publish_tuning(
    dataset: Dataset,
    method: str,
    defaults: Trial,
    trials: list[Trial],
    resumed: int,
    winner: Trial,
    held_out: tuning.Judgement,
    work: Path,
) -> tuning.Tuned:
    job, recipe, store = dataset.job, dataset.recipe, Store(dataset.job.name)
    metric = recipe.metric.title if len(recipe.targets) == 1 else f"mean {recipe.metric.title}"
    verdict = tuning.verdict(metric, defaults, winner, held_out)
    parameters = tuning.parameters(with_settings(job, winner.settings))
    text = "".join(f"# {sentence}\n" for sentence in verdict[1:]) + tuning.as_yaml(parameters)
    tuned = tuning.Tuned(
        method=method,
        metric=metric,
        higher_is_better=recipe.metric.higher_is_better,
        series_title=recipe.series_title,
        defaults=defaults,
        trials=trials,
        resumed=resumed,
        winner=winner,
        held_out=held_out,
        verdict=verdict,
        parameters=parameters,
        file=write_text(store.folder / "tune" / "params.yaml", text),
        report=store.reports / f"{work.name}-tune.html",
    )
    plot = write_tune_report(job, tuned)
    store.record("tune", held_out.finding, " ".join(verdict[1:]), report=tuned.report.name)
    show_tuning(job, tuned, plot)
    return tuned


def _tell(trial: Trial) -> None:
    outcome = "pruned" if trial.pruned else f"{trial.score:.4g}"
    say(f"Trial {trial.number}: {outcome} with {describe(trial.settings)}")
