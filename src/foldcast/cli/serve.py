"""foldcast serve."""

from contextlib import suppress

import click


@click.command()
@click.argument("jobs", metavar="JOB...", nargs=-1, required=True)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=4200,
    show_default=True,
    help="The port of the Prefect UI and the reports, on this machine only. 0 takes a free one.",
)
def serve(jobs: tuple[str, ...], port: int) -> None:
    """Run the jobs' schedules, with the Prefect UI and the reports.

    With PREFECT_API_URL set, the deployments go to that server and only the reports use the port.
    """
    from foldcast.jobfile import load_job
    from foldcast.server import serving

    serving.serve([load_job(job) for job in jobs], port, _say)


def _say(line: str) -> None:
    # The schedules must outlive whatever was reading the output.
    with suppress(BrokenPipeError):
        click.echo(line)
