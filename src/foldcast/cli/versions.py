"""status, monitor, promote and rollback."""

import click

from foldcast.cli.output import figure, job_argument, json_option, print_json, print_table, reporting, span
from foldcast.errors import JobError


@click.command()
@job_argument
@json_option
def status(job: str, as_json: bool) -> None:
    """Show the job's versions, their scores and the champion."""
    from foldcast import api

    with reporting(as_json, ("job", "champion", "held", "versions")):
        found = api.status(job)
    if as_json:
        return print_json(found)
    if not found.versions:
        click.echo(f"{found.job} has no model yet. Run `foldcast retrain {job}`.")
    else:
        rows = [("", "version", "trained (UTC)", "data until", found.versions[-1].metric, "95% interval", "")]
        for own in found.versions:
            mark = "*" if own.version == found.champion else ""
            trained = own.created[:16].replace("T", " ")
            rows.append(
                (
                    mark,
                    own.version,
                    trained,
                    own.data_until or "",
                    figure(own.score),
                    span(*own.interval),
                    own.remark,
                )
            )
        print_table(rows)
        hold = f", held by a rollback. `foldcast rollback {job} --lift` ends that." if found.held else "."
        click.echo(
            f"\nThe champion (*) is {found.champion}{hold}" if found.champion else "\nThere is no champion."
        )
    for entry in found.recent:
        fault = f", {entry['outcome']}" if entry["outcome"] in ("failed", "refused") else ""
        click.echo(f"Last {entry['kind']}, {entry['time'][:16].replace('T', ' ')}{fault}: {entry['text']}")
    return click.echo(f"Reports: {found.reports}") if found.reports else None


@click.command()
@job_argument
@json_option
def monitor(job: str, as_json: bool) -> None:
    """Score published forecasts whose labels are known, and look for drift."""
    from foldcast import api

    with reporting(as_json, ("score", "interval", "rows", "decayed", "drifted", "report")):
        found = api.monitor(job)
    health, live = found.health, found.health.live
    if not as_json:
        return click.echo(f"{health.text}\n{health.drift.text}\nReport: {found.report}")
    return print_json(
        {
            "version": health.version,
            "score": live and live.value,
            "interval": live and [live.low, live.high],
            "promised": health.promised,
            "rows": health.scored,
            "published": health.published,
            "decayed": health.decayed,
            "drifted": health.drift.drifted,
            "retraining": found.retraining,
            "report": found.report,
        }
    )


@click.command()
@job_argument
@click.argument("version", required=False)
@json_option
def promote(job: str, version: str | None, as_json: bool) -> None:
    """Make VERSION (by default the newest) the champion."""
    from foldcast import api

    with reporting(as_json, ("champion", "held")):
        text = api.promote(job, version)
    print_json(api.status(job)) if as_json else click.echo(text)


@click.command()
@job_argument
@click.argument("version", required=False)
@click.option("--lift", is_flag=True, help="End the hold, so that retrains can replace the champion again.")
@json_option
def rollback(job: str, version: str | None, lift: bool, as_json: bool) -> None:
    """Go back to the previous champion, or to VERSION, and hold it."""
    from foldcast import api

    with reporting(as_json, ("champion", "held")):
        if lift and version:
            raise JobError("--lift keeps the champion. Leave out the version, or use `foldcast promote`.")
        text = api.rollback(job, version, lift=lift)
    print_json(api.status(job)) if as_json else click.echo(text)
