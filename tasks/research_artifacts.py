"""What a tuning and a comparison show in the Prefect UI."""

from foldcast.job import Job
from foldcast.reports import markdown, research_compare, research_tune
from foldcast.reports.plots import Plot
from foldcast.reports.research_tables import as_table
from foldcast.research import tables
from foldcast.research.comparison import Compared
from foldcast.research.tuning import Tuned
from foldcast.tasks.artifacts import show

_SHOWN = 10


def show_tuning(job: Job, tuned: Tuned, plot: Plot) -> None:
    headline = research_tune.headline(tuned)
    show(
        job,
        "tune",
        headline.title,
        markdown.verdict(headline),
        markdown.image(plot),
        _table(tables.held_out(tuned)),
        _table(tables.trials(tuned), "Trials, on the search's folds"),
        _table(tables.best_by_series(tuned), f"By {tuned.series_title}"),
        markdown.text(f"Parameters: {tuned.file}"),
        report=tuned.report,
    )


def show_comparison(job: Job, compared: Compared, plot: Plot) -> None:
    headline, boards = research_compare.headline(compared), tables.boards(compared)
    parts = [_table(tables.leaderboard(entries, compared.metric), title) for title, entries in boards.items()]
    if pays := compared.pays:
        parts += [markdown.verdict(research_compare.pays_headline(pays)), _table(tables.deciles(pays))]
    parts += [
        _table(tables.features(e, _SHOWN), f"What matters for {e.target}") for e in compared.explanations
    ]
    opening = markdown.verdict(headline)
    show(job, "compare", headline.title, opening, markdown.image(plot), *parts, report=compared.report)


def _table(rows: tables.Rows, title: str = "") -> str:
    return markdown.table(as_table(rows), title)
