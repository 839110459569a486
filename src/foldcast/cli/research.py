"""tune and compare."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, get_args

import click

from foldcast.cli.output import job_argument, json_option, print_json, print_table, reporting
from foldcast.research import Rival

if TYPE_CHECKING:
    from foldcast.research.comparison import Compared
    from foldcast.research.tuning import Tuned

_SHOWN = 10


@click.command()
@job_argument
@click.option(
    "--trials",
    type=click.IntRange(1),
    help="Search until there are this many trials, counting earlier runs'. 20 by default.",
)
@click.option("--minutes", type=click.FloatRange(0, min_open=True), help="Start no trial after this long.")
@json_option
def tune(job: str, trials: int | None, minutes: float | None, as_json: bool) -> None:
    """Search for better parameters, and judge them on unseen rows.

    A job with tune.grid runs that grid, unless --trials asks for a search. Run it again to resume.
    The job file and the champion stay as they are.
    """
    from foldcast import api

    with reporting(as_json, ("winner", "held_out", "parameters", "file", "report")):
        tuned = api.tune(job, trials=trials, minutes=minutes)
    (print_json if as_json else _print_tuned)(tuned)


@click.command()
@job_argument
@click.option(
    "--model",
    "models",
    multiple=True,
    type=click.Choice(get_args(Rival)),
    help="Add this model; repeat for more.",
)
@click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="NAME",
    help="Try one of the recipe's variants, or all; repeat for more.",
)
@click.option("--shuffled", is_flag=True, help="Show what shuffled folds would have claimed.")
@click.option("--explain/--no-explain", default=True, help="Whether to explain the features (default).")
@json_option
def compare(
    job: str, models: Sequence[str], variants: Sequence[str], shuffled: bool, explain: bool, as_json: bool
) -> None:
    """Rank models and variants, explain the features, and ask if it pays.

    All are scored on identical folds. The champion stays as it is.
    """
    from foldcast import api

    with reporting(as_json, ("leaderboard", "variants", "report")):
        compared = api.compare(job, models=models, variants=variants, shuffled=shuffled, explain=explain)
    (print_json if as_json else _print_compared)(compared)


def _print_tuned(tuned: Tuned) -> None:
    from foldcast.research import tables
    from foldcast.research.tuning import as_yaml

    most = _SHOWN if tuned.method == "search" else None
    _section(f"The best of {len(tuned.trials)} trials, on the search's folds", tables.trials(tuned, most))
    luck = f"Picked on so few rows, the best for any one {tuned.series_title} may well be luck."
    _section(f"By {tuned.series_title}, on the search's folds", tables.best_by_series(tuned), [luck])
    _section("The winner against the job's settings", tables.held_out(tuned), tuned.verdict)
    click.echo(f"{as_yaml(tuned.parameters)}\nParameters: {tuned.file}\nReport: {tuned.report}")


def _print_compared(compared: Compared) -> None:
    from foldcast.research import tables

    for title, entries in tables.boards(compared).items():
        _section(title, tables.leaderboard(entries, compared.metric))
    click.echo("\n".join([*compared.verdict, ""]))
    for explanation in compared.explanations:
        _section(f"What matters most for {explanation.target}", tables.features(explanation, _SHOWN))
    if compared.pays:
        _section("Does it pay?", tables.deciles(compared.pays), compared.pays.verdict)
    click.echo(f"Report: {compared.report}")


def _section(title: str, rows: Sequence[Sequence[str]], sentences: Sequence[str] = ()) -> None:
    if rows:
        click.echo(title)
        print_table(rows)
        click.echo("\n".join(["", *sentences, ""]) if sentences else "")


COMMANDS: list[click.Command] = [tune, compare]
