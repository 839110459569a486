"""validate, retrain, predict, demo and simulate."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foldcast.cli.output import figure, job_argument, json_option, print_json, print_table, reporting, span
from foldcast.environment import home
from foldcast.errors import JobError
from foldcast.recipes import RECIPES

if TYPE_CHECKING:
    from foldcast.outcomes import Retrained

recipe_option = click.option(
    "--recipe", type=click.Choice(list(RECIPES)), default="crypto", show_default=True
)
_VERDICT_KEYS = ("passed", "rows", "quarantined", "first", "last", "report", "quarantine", "reason", "notes")


@click.command()
@job_argument
@click.argument("data", required=False)
@json_option
def validate(job: str, data: str | None, as_json: bool) -> None:
    """Validate the job's data, or other DATA, and write a report."""
    from foldcast import api
    from foldcast.verdict import Refused

    with reporting(as_json, _VERDICT_KEYS, passed=False):
        verdict = api.validate(job, data)
    if as_json:
        print_json({key: getattr(verdict, key) for key in _VERDICT_KEYS})
    if not verdict.passed:
        raise Refused(verdict)
    if not as_json:
        click.echo(f"Passed: {verdict.reason}")
        for finding in verdict.findings:
            if not finding.passed:
                found = (
                    finding.observed if finding.count is None else f"{finding.count:,} of the {finding.unit}"
                )
                click.echo(f"  Not met ({found}): {finding.text}")
        for note in verdict.notes:
            click.echo(f"  {note}")
        click.echo(f"Report: {verdict.report}")


@click.command()
@job_argument
@click.option(
    "--model",
    "models",
    multiple=True,
    type=click.Choice(["lightgbm", "xgboost", "catboost"]),
    help="Train only this booster; repeat for more.",
)
@click.option("--folds", type=click.IntRange(2, 50), help="The number of folds.")
@click.option("--train-until", metavar="DATE", help="Use nothing after this date or time (UTC).")
@click.option(
    "--learning-rate", type=click.FloatRange(0, 2, min_open=True), help="The step size for all boosters."
)
@click.option(
    "--force/--if-changed", default=True, help="Whether to train on unchanged data and settings (default)."
)
@json_option
def retrain(job: str, as_json: bool, **overrides: Any) -> None:
    """Validate, train, blend, decide on promotion, and publish."""
    from foldcast import api

    with reporting(as_json, ("version", "score", "interval", "fits", "report"), promoted=False):
        outcome = api.retrain(job, **overrides)
    (print_json if as_json else _print_retrained)(outcome)


@click.command()
@job_argument
@click.argument("data", required=False)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="Write to this .csv or .parquet file."
)
@click.option("--submission", is_flag=True, help="Write exactly a competition's columns.")
@click.option("--version", metavar="VERSION", help="Score DATA with this version, not the champion.")
@json_option
def predict(
    job: str, data: str | None, out: Path | None, submission: bool, version: str | None, as_json: bool
) -> None:
    """Score DATA with the champion.

    Without --out the rows are printed as CSV. Without DATA, the job's rows that have no forecast yet are
    scored, entered in the ledger and published.
    """
    from foldcast import api

    with reporting(as_json, ("rows", "out")):
        _check_predict_options(job, data, out, submission or bool(version), as_json)
        result: dict[str, Any]
        if data:
            from foldcast.writing import csv_text, write_table

            frame = api.predict(job, data, version=version, submission=submission)
            counts = (
                frame["status"].value_counts().loc[lambda n: n > 0].to_dict() if "status" in frame else {}
            )
            result = {"rows": len(frame), "out": out and write_table(frame, out), "status": counts}
            text = ", ".join(f"{count:,} {status}" for status, count in counts.items())
            text = (
                f"Wrote {len(frame):,} rows to {out}" + (f" ({text})." if text else ".")
                if out
                else csv_text(frame)
            )
        else:
            published = api.publish(job)
            if out and published.latest:
                import pandas as pd

                from foldcast.writing import write_table

                write_table(pd.read_parquet(published.latest)[: published.rows], out)
            result = vars(published) | {"out": out}
            text = str(published)
    print_json(result) if as_json else click.echo(text.rstrip("\n"))


@click.command()
@recipe_option
@json_option
def demo(recipe: str, as_json: bool) -> None:
    """Run the whole pipeline on simulated data."""
    from foldcast import api
    from foldcast.server.tracking import tracking
    from foldcast.simulation import NOTICE, write_simulation

    folder = home() / "demo" / recipe
    with reporting(as_json), tracking(lambda: write_simulation(recipe, folder)):
        click.echo(f"{NOTICE} It is in {folder}.")
        outcome = api.retrain(folder / "job.yaml")
        api.publish(folder / "job.yaml")
    if as_json:
        print_json(vars(outcome) | {"simulated": True, "job": folder / "job.yaml"})
    else:
        click.echo(f"{NOTICE} To see the run in the Prefect UI: foldcast serve {folder / 'job.yaml'}\n")
        _print_retrained(outcome)


@click.command()
@recipe_option
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to fill."
)
@click.option("--rows", type=click.IntRange(1000), help="About how many training rows.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--overwrite", is_flag=True, help="Replace data that is already in the folder.")
def simulate(recipe: str, out: Path, rows: int | None, seed: int, overwrite: bool) -> None:
    """Write simulated data and a job file for it."""
    from foldcast.simulation import NOTICE, write_simulation

    if not overwrite and any(path.suffix not in (".yaml", ".md", ".py") for path in out.glob("[!.]*")):
        raise JobError(f"{out} already holds data. Choose an empty folder, or pass --overwrite.")
    click.echo(f"{NOTICE}\nJob: {write_simulation(recipe, out, rows, seed)}")


def _check_predict_options(
    job: str, data: str | None, out: Path | None, needs_data: bool, as_json: bool
) -> None:
    if needs_data and not data:
        raise JobError("--submission and --version apply to DATA. Name the file to score.")
    if as_json and data and not out:
        raise JobError("With --json the predictions need a file. Add --out FILE.")
    if out:
        from foldcast.jobfile import load_job

        spec = load_job(job)
        if out.suffix.lower() not in (".csv", ".parquet"):
            raise JobError(f"{out}: cannot tell the format from the name. End it in .csv or .parquet.")
        for source in filter(None, (data, *spec.data, spec.assets, spec.labels)):
            if out.resolve().is_relative_to(Path(source).resolve()):
                raise JobError(f"{out} would overwrite or join the input {source}. Choose another --out.")


def _print_retrained(outcome: Retrained) -> None:
    rows = [(name, figure(value), span(low, high)) for name, (value, low, high) in outcome.scores.items()]
    print_table([("", outcome.metric, "95% interval"), *rows])
    click.echo("\n".join(["", *outcome.verdict, f"{outcome.version}: {outcome.decision}", ""]))
    click.echo(f"Validation report: {outcome.validation_report}\nTraining report: {outcome.report}")
