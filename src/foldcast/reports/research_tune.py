"""The tuning report."""

from itertools import accumulate

import numpy as np

from foldcast.job import Job
from foldcast.reports import plots
from foldcast.reports.page import Headline, write_page
from foldcast.reports.plots import Plot
from foldcast.reports.research_tables import as_table
from foldcast.reports.tables import Table, Tone, capital, heat_map
from foldcast.research import tables
from foldcast.research.candidates import describe
from foldcast.research.tuning import Tuned, as_yaml

_HEADLINES: dict[str, tuple[Tone, str]] = {
    "better": ("good", "The tuned parameters are better"),
    "noise": ("warn", "The gain is noise"),
    "worse": ("bad", "The tuned parameters are worse"),
    "same": ("plain", "Tuning changed nothing"),
}


def write_tune_report(job: Job, tuned: Tuned) -> Plot:
    """Returns the plot of the held-out scores."""
    found = tuned.held_out
    scores = {"the job's settings": found.defaults, f"trial {tuned.winner.number}": found.winner}
    judged = plots.intervals(f"{capital(tuned.metric)} on held-out rows", {"": scores})
    write_page(
        tuned.report,
        "research_tune.html",
        job.name,
        job.simulated,
        tuned=tuned,
        headline=headline(tuned),
        judged=judged,
        held_out=as_table(tables.held_out(tuned)),
        parameters=as_yaml(tuned.parameters),
        progress=_progress(tuned),
        by_setting=_by_setting(tuned),
        trials=as_table(tables.trials(tuned)),
        best_by_series=as_table(tables.best_by_series(tuned)),
        by_series=_by_series(tuned),
    )
    return judged


def headline(tuned: Tuned) -> Headline:
    return Headline(*_HEADLINES[tuned.held_out.finding], tuned.verdict)


def _progress(tuned: Tuned) -> Plot:
    finished = [trial for trial in tuned.trials if not trial.pruned]
    scores = [trial.score for trial in finished]
    lines = {"best so far": list(accumulate(scores, max if tuned.higher_is_better else min)), "trial": scores}
    numbers = [str(trial.number) for trial in finished]
    level = ("the job's settings", tuned.defaults.score)
    return plots.lines(f"{capital(tuned.metric)} of each finished trial", numbers, lines, level, wide=True)


def _by_setting(tuned: Tuned) -> list[Plot]:
    """For a grid: the mean score at each value of a parameter, and its range over the other parameters."""
    drawn = []
    for key in tuned.winner.settings if tuned.method == "grid" else ():
        scores: dict[str, list[float]] = {}
        for trial in tuned.trials:
            scores.setdefault(str(trial.settings[key]), []).append(trial.score)
        ranges = {value: (np.mean(own), min(own), max(own)) for value, own in scores.items()}
        reference = ("the job's settings", tuned.defaults.score)
        drawn.append(plots.intervals(f"{key}: mean, lowest and highest", {"": ranges}, reference))
    return drawn


def _by_series(tuned: Tuned) -> Table | None:
    if not tuned.winner.by_series:
        return None
    trials, names = [tuned.defaults, *tuned.trials], list(tuned.defaults.by_series)
    scores = np.array([[trial.by_series[name] for name in names] for trial in trials])
    merit = scores if tuned.higher_is_better else -scores
    shades = (merit - merit.min(axis=0)) / np.maximum(np.ptp(merit, axis=0), 1e-12)
    labels = [describe(trial.settings) for trial in trials]
    return heat_map("", labels, names, scores.round(4).tolist(), shades.tolist())
