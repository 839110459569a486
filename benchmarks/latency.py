"""How long a user waits for a live forecast, and for a light command."""

import time
from itertools import islice
from pathlib import Path

import click
import numpy as np
import pandas as pd
import psutil

import foldcast as library
from benchmarks.cases import Case, find_case, folder_option, rows_option
from benchmarks.measure import foldcast
from benchmarks.plain import read
from foldcast.recipes import recipe_for
from foldcast.store import Store

case_argument = click.argument("name", metavar="[CASE]", default="crypto")


@click.command()
@case_argument
@click.option("--steps", default=2_000, show_default=True, help="Time steps of the test rows to feed.")
@folder_option
@rows_option
def live(name: str, steps: int, folder: Path, rows: int | None) -> None:
    """Feed a crypto or order-book case to foldcast.Live, one time step at a time."""
    case = _trained(find_case(name, folder, rows))
    test = read([case.test])
    times = [column for column in ("timestamp", "date", "time") if column in test]
    fed = [rows for _, rows in islice(test.groupby(times), steps)]
    stream, process = library.Live(case.job_file), psutil.Process()
    names = [target.name for target in recipe_for(case.job).targets]
    milliseconds, sizes = np.empty(len(fed)), np.empty(len(fed))
    forecasts = []
    for number, bars in enumerate(fed):
        started = time.perf_counter()
        forecast = stream.predict(bars)
        milliseconds[number] = 1e3 * (time.perf_counter() - started)
        sizes[number] = process.memory_info().rss / 1e6
        forecasts.append(forecast[names].to_numpy(float))

    batch = library.predict(case.job_file, pd.concat(fed))[names].to_numpy(float)
    agreeing = np.mean(np.abs(np.concatenate(forecasts) - batch) <= 0.001 * batch.std(axis=0))
    middle, tail = np.percentile(milliseconds, [50, 99])
    click.echo(
        f"{len(fed):,} steps of up to {max(map(len, fed))} rows: median {middle:.2f} ms, "
        f"99th percentile {tail:.2f} ms. Memory grew by {sizes[-1] - sizes[len(fed) // 2]:.1f} MB over the "
        f"second half. {agreeing:.2%} of forecasts are within 0.001 standard deviations of batch prediction."
    )


@click.command()
@case_argument
@click.option("--repeats", default=9, show_default=True)
@folder_option
@rows_option
def startup(name: str, repeats: int, folder: Path, rows: int | None) -> None:
    """The median time of `foldcast --help` and `foldcast status`."""
    job = _trained(find_case(name, folder, rows)).job_file
    for arguments in (["--help"], ["status", job]):
        seconds = np.median([foldcast(*arguments).seconds for _ in range(repeats)])
        click.echo(f"foldcast {arguments[0]}: {seconds:.2f} s")


def _trained(case: Case) -> Case:
    if not Store(case.job.name).reign().champion:
        foldcast("retrain", case.job_file)
    return case
