"""An Optuna search over the shared parameters, which prunes poor trials and resumes from a JSON file."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from foldcast.files import read_json, remove, write_json
from foldcast.fingerprint import fingerprint
from foldcast.fitting import Fit
from foldcast.research.candidates import Settings, Trial
from foldcast.store import Store

_RANDOM_TRIALS = 6
_UNPRUNED_TRIALS = 3
_KEPT_SEARCHES = 10


def search_space(defaults: Mapping[str, Any]) -> dict[str, BaseDistribution]:
    """Ranges around the job's own values, so that a trial costs about as much as they do."""
    rounds, step, depth, leaf = (defaults[key] for key in ("rounds", "learning_rate", "depth", "leaf_rows"))
    return {
        "rounds": IntDistribution(max(1, rounds // 2), 2 * rounds, log=True),
        "learning_rate": FloatDistribution(step / 4, max(step, min(1.0, 4 * step)), log=True),
        "depth": IntDistribution(max(1, depth - 3), max(depth, min(10, depth + 2))),
        "leaf_rows": IntDistribution(max(1, leaf // 8), 8 * leaf, log=True),
        "row_share": FloatDistribution(0.5, 1, step=0.05),
        "column_share": FloatDistribution(0.1, 1, step=0.05),
        "l2": FloatDistribution(0.1, max(1000, 10 * defaults["l2"]), log=True),
    }


def search_file(fits: Sequence[Fit]) -> Path:
    """Where the search is kept that starts from these fits. Other data, settings or code begin another."""
    dataset = fits[0].fold.plan.dataset
    key = fingerprint(
        [(fit.folder.name, fit.fold.valid_key) for fit in fits],
        dataset.recipe.blend_method,
        dataset.job.neutralise,
    )
    folder = Store(dataset.job.name).folder / "tune"
    for old in sorted(folder.glob("search-*.json"), key=lambda path: path.stat().st_mtime)[:-_KEPT_SEARCHES]:
        remove(old)
    return folder / f"search-{key[:16]}.json"


class Search:
    """Each finished trial is written at once, so a killed search loses only the trial that it was on."""

    def __init__(self, file: Path, space: dict[str, BaseDistribution], maximise: bool, seed: int) -> None:
        self.file, self.space, self.maximise, self.seed = file, space, maximise, seed
        self.trials = [Trial(**stored) for stored in read_json(file)] if file.exists() else []
        optuna.logging.set_verbosity(optuna.logging.WARNING)

    def advance(self, evaluate: Callable[[Settings], Iterator[float]], stages: int) -> Trial:
        """Run one more trial. `evaluate` yields its score after each of `stages`, and may be cut short."""
        started, asked = time.perf_counter(), self._study().ask(self.space)
        settings = {key: type(value)(float(f"{value:.3g}")) for key, value in asked.params.items()}
        scores = []
        for stage, score in enumerate(evaluate(settings)):
            scores.append(score)
            asked.report(score, stage)
            if len(scores) < stages and asked.should_prune():
                break
        seconds = time.perf_counter() - started
        self.trials.append(Trial(len(self.trials) + 1, settings, scores, len(scores) < stages, seconds))
        write_json(self.file, self.trials)
        return self.trials[-1]

    def _study(self) -> optuna.Study:
        """Rebuilt for each trial from the finished ones, so that resuming changes nothing."""
        study = optuna.create_study(
            direction="maximize" if self.maximise else "minimize",
            sampler=optuna.samplers.TPESampler(
                n_startup_trials=_RANDOM_TRIALS, seed=self.seed + len(self.trials)
            ),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=_UNPRUNED_TRIALS),
        )
        for trial in self.trials:
            past = optuna.trial.create_trial(
                state=TrialState.PRUNED if trial.pruned else TrialState.COMPLETE,
                value=trial.score,
                params={key: _within(self.space[key], value) for key, value in trial.settings.items()},
                distributions=self.space,
                intermediate_values=dict(enumerate(trial.scores)),
            )
            study.add_trial(past)
        return study


def _within(distribution: Any, value: float) -> float:
    """Rounding to three figures can leave a value just outside its range."""
    return min(max(value, distribution.low), distribution.high)
