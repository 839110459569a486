"""foldcast init and foldcast fetch."""

import shlex
from pathlib import Path

import click

from foldcast.cli.output import job_argument, json_option, print_json, reporting
from foldcast.errors import DataError
from foldcast.recipes import RECIPES


@click.command()
@click.argument("data", nargs=-1, required=True, metavar="DATA...")
@click.option(
    "--out", type=Path, default="job.yaml", show_default=True, metavar="FILE", help="The job file to write."
)
@click.option("--recipe", type=click.Choice(list(RECIPES)), help="The recipe, in place of a guess.")
@click.option("--target", metavar="COLUMN", help="The label column of a table.")
@click.option("--name", help="The job's name. The data's name by default.")
@click.option("--encoding", help="The encoding of text files that are not UTF-8.")
@click.option("--sheet", help="The sheet to read, in a workbook of several tables.")
def init(
    data: tuple[str, ...],
    out: Path,
    recipe: str | None,
    target: str | None,
    name: str | None,
    **reading: str | None,
) -> None:
    """Look at your data, and write a short job file for it.

    DATA is a file, a folder, a glob or a URL. An existing job file is never overwritten.
    """
    from foldcast import starter

    given = {setting: value for setting, value in reading.items() if value}
    started = starter.init(data, out, recipe, target, name, given)
    click.echo("\n".join([*started.understood, f"Wrote {out}."]))
    if started.fault:
        raise DataError(f"{out} needs an edit before it will run. {started.fault}")
    click.echo(f"Next: foldcast retrain {shlex.quote(str(out))}")


@click.command()
@job_argument
@json_option
def fetch(job: str, as_json: bool) -> None:
    """Download the new bars of a job that names an exchange."""
    with reporting(as_json, ("new_rows", "last", "notes")):
        from foldcast import exchange
        from foldcast.jobfile import load_job
        from foldcast.store import Store

        loaded = load_job(job)
        fetched = exchange.fetch(loaded, Store(loaded.name).downloads)
    if as_json:
        print_json(fetched)
    else:
        click.echo(str(fetched))


@click.command()
def schema() -> None:
    """Print the job file's JSON Schema, for editors."""
    from foldcast.files import to_json
    from foldcast.schema import job_schema

    click.echo(to_json(job_schema(), indent=1))
