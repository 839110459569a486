"""The bench's results as tables of text, for the terminal, the reports and the artifacts alike.

The first row of each is its header.
"""

from collections.abc import Sequence

from foldcast.bootstrap import Score
from foldcast.evaluation import BLEND
from foldcast.research.candidates import Trial
from foldcast.research.comparison import Compared
from foldcast.research.dependence import Dependence
from foldcast.research.explain import Explanation
from foldcast.research.leaderboard import Entry
from foldcast.research.paying import Pays, basis_points
from foldcast.research.tuning import Tuned

Rows = list[list[str]]


def boards(compared: Compared) -> dict[str, list[Entry]]:
    """The parts of the leaderboard that have entries, by title."""
    parts = {
        "Models": compared.leaderboard,
        "Added to the blend": compared.additions,
        "Variants of the job": compared.variants,
        "What shuffled folds would claim": [compared.shuffled] if compared.shuffled else [],
    }
    return {title: entries for title, entries in parts.items() if entries}


def leaderboard(entries: Sequence[Entry], metric: str) -> Rows:
    rows = [["", metric, "95% interval", "gain on the blend", "95% interval", "training", "finding", ""]]
    for entry in entries:
        paired = entry.gain if entry.name != BLEND or not entry.note else None
        gain = _with_interval(paired, "+.4f") if paired else ["", ""]
        found = entry.finding if paired else None
        score = _with_interval(entry.score, ".4f")
        rows.append([entry.name, *score, *gain, f"{entry.seconds:.1f} s", found or "", entry.note])
    return rows


def features(explanation: Explanation, most: int | None = None) -> Rows:
    """Starts with what a feature of pure noise can reach."""
    models = list(explanation.features[0].shap)
    shap = [f"SHAP {model}" for model in models]
    rows = [["feature", "error added", "95% interval", *shap, "Pearson", "Spearman", "MI", "MIC"]]
    rows.append(["(pure noise reaches)", "", "", *[""] * len(models), *_measures(explanation.chance)])
    for facts in explanation.features[:most]:
        sizes = [_figure(facts.shap[model], ".4f") for model in models]
        rows.append(
            [facts.name, *_with_interval(facts.importance, ".3%"), *sizes, *_measures(facts.dependence)]
        )
    return rows


def deciles(pays: Pays) -> Rows:
    rows = [["decile", "mean forecast, bp", "excess return, bp", "95% interval"]]
    for number, decile in enumerate(pays.deciles, start=1):
        excess = Score(*(1e4 * value for value in vars(decile.excess).values()))
        rows.append([str(number), f"{1e4 * decile.forecast:+.2f}", *_with_interval(excess, "+.2f")])
    return rows


def portfolio(pays: Pays) -> Rows:
    found = pays.portfolio
    if not found:
        return []
    sharpe = ["{} ({})".format(*_with_interval(score, ".1f")) for score in (found.gross_sharpe, found.sharpe)]
    return [
        ["", "before fees", f"after {basis_points(found.fee)}"],
        [f"return in {found.days:,.1f} days", f"{found.gross:+.2%}", f"{found.net:+.2%}"],
        ["Sharpe ratio (95% interval)", *sharpe],
        ["worst drawdown", "", f"{found.drawdown:.2%}"],
        ["turnover a day", f"{found.turnover:,.2f} × capital", ""],
        ["break-even fee", basis_points(found.break_even) if found.break_even else "none", ""],
    ]


def trials(tuned: Tuned, most: int | None = None) -> Rows:
    """The job's own settings, then the trials, the best first and the pruned last."""
    sign = 1 if tuned.higher_is_better else -1
    ranked = sorted(tuned.trials, key=lambda trial: (trial.pruned, -sign * trial.score))[:most]
    keys = list(tuned.winner.settings)
    models = list(tuned.winner.by_model) if len(tuned.winner.by_model) > 1 else []
    rows = [["trial", *keys, tuned.metric, *(f"{model} alone" for model in models), "time"]]
    for trial in (tuned.defaults, *ranked):
        score = "pruned" if trial.pruned else _figure(trial.score, ".4f")
        alone = [_figure(trial.by_model[model], ".4f") for model in models]
        settings = [str(trial.settings.get(key, "")) for key in keys]
        rows.append([_name(trial), *settings, score, *alone, f"{trial.seconds:.1f} s"])
    return rows


def best_by_series(tuned: Tuned) -> Rows:
    """For a grid: each asset's own best combination, beside the job's settings and the overall winner."""
    if not tuned.winner.by_series:
        return []
    sign, keys = 1 if tuned.higher_is_better else -1, list(tuned.winner.settings)
    rows = [[tuned.series_title, "job", "winner", "its best", "trial", *keys]]
    for name in tuned.defaults.by_series:
        own = max(tuned.trials, key=lambda trial: sign * trial.by_series[name])
        scores = [_figure(trial.by_series[name], ".4f") for trial in (tuned.defaults, tuned.winner, own)]
        rows.append([name, *scores, str(own.number), *map(str, own.settings.values())])
    return rows


def held_out(tuned: Tuned) -> Rows:
    found = tuned.held_out
    return [
        ["on held-out rows", tuned.metric, "95% interval"],
        ["the job's settings", *_with_interval(found.defaults, ".4f")],
        [f"trial {tuned.winner.number}", *_with_interval(found.winner, ".4f")],
        ["gain", *_with_interval(found.gain, "+.4f")],
    ]


def _name(trial: Trial) -> str:
    return str(trial.number or "job")


def _measures(found: Dependence) -> list[str]:
    return [_figure(value, ".3f") for value in vars(found).values()]


def _with_interval(score: Score, form: str) -> list[str]:
    return [_figure(score.value, form), f"{_figure(score.low, form)} to {_figure(score.high, form)}"]


def _figure(value: float, form: str) -> str:
    return format(value, form) if value == value else "–"
