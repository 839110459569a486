"""The `foldcast` command. Each command imports what it needs only when it runs."""

import atexit
import gc
from typing import Any

import click

from foldcast.cli import data, pipeline, research, serve, versions
from foldcast.errors import FoldcastError, as_foldcast_error


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with as_foldcast_error():
                return super().invoke(ctx)
        except FoldcastError as error:
            click.echo(f"Error: {error}", err=True)
            if verdict := getattr(error, "verdict", None):
                for title, path in (("Quarantine", verdict.quarantine), ("Report", verdict.report)):
                    if path:
                        click.echo(f"{title}: {path}", err=True)
            ctx.exit(error.exit_code)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        pipeline.demo,
        data.init,
        pipeline.validate,
        pipeline.retrain,
        pipeline.predict,
        serve.serve,
        versions.status,
        versions.monitor,
        versions.promote,
        versions.rollback,
        data.fetch,
        *research.COMMANDS,
        pipeline.simulate,
        data.schema,
    ],
)
@click.version_option(package_name="foldcast")
def main() -> None:
    """Keep a market forecast fresh, and know its true score.

    JOB is the path of a job file. Exit status: 0 done, 1 the data was refused or the run failed,
    2 wrong usage or job file.
    """


def run() -> None:
    """The program's entry point, where the process is ours to tune."""
    # Imports make a million objects that live to the end. Sweeping them, again and again and once more on
    # exit, takes a fifth of a small run.
    gc.set_threshold(200_000, 50, 100)
    atexit.register(gc.freeze)
    main(prog_name="foldcast")
