"""How commands print. Results go to standard output; progress and errors go to standard error."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click

from foldcast.errors import FoldcastError, as_foldcast_error

job_argument = click.argument("job", metavar="JOB")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, and nothing else.")


def print_json(value: Any) -> None:
    from foldcast.files import to_json

    click.echo(to_json(value))


@contextmanager
def reporting(as_json: bool, keys: Sequence[str] = (), **known: Any) -> Iterator[None]:
    """Keep libraries off standard output. With --json a failure prints `keys` too, null unless `known`."""
    try:
        with as_foldcast_error(), redirect_stdout(sys.stderr):
            yield
    except FoldcastError as error:
        if as_json:
            verdict = getattr(error, "verdict", None)
            facts = dict.fromkeys(keys) | known | ({"report": verdict.report} if verdict else {})
            print_json(facts | {"error": str(error)})
        raise


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first row is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def figure(value: float | None) -> str:
    return (
        "unknown"
        if value is None or value != value
        else f"{value:.4f}"
        if abs(value) < 1e5
        else f"{value:.4g}"
    )


def span(low: float | None, high: float | None) -> str:
    return f"{figure(low)} to {figure(high)}"
