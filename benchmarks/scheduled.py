"""What the next scheduled run costs, once a job has been running."""

import shutil
from pathlib import Path
from statistics import median

import click

from benchmarks.cases import by_day, ensure_database, folder_option, forget, once, write_job
from benchmarks.measure import foldcast
from foldcast.files import remove
from foldcast.recipes.crypto.simulate import simulate_bars

_PREDICTS = 3
assets_option = click.option("--assets", default=14, show_default=True)


@click.command("next-run")
@click.option("--days", default=365, show_default=True, help="The history, in days of minute bars.")
@assets_option
@folder_option
def next_run(days: int, assets: int, folder: Path) -> None:
    """A walk-forward retrain from cold, and again with one more day."""
    job, coming = _feed(folder, "next-run", days, assets, folds={"kind": "walk_forward"})
    cold = foldcast("retrain", job, "--json")
    click.echo(f"Cold, {days} days: {cold}, fits {cold.json()['fits']}")
    shutil.copy(coming[0], job.parent / "bars")
    warm = foldcast("retrain", job, "--json")
    share = warm.seconds / cold.seconds
    click.echo(f"One more day: {warm}, fits {warm.json()['fits']}, {share:.2f} of the cold run's time")


@click.command()
@click.option("--days", multiple=True, default=(30, 365), show_default=True, help="Repeat for each length.")
@assets_option
@folder_option
def history(days: tuple[int, ...], assets: int, folder: Path) -> None:
    """A scheduled predict of one new day, for several lengths of history."""
    for length in days:
        job, coming = _feed(folder, "history", length, assets)
        foldcast("retrain", job)
        runs = []
        for file in coming:
            shutil.copy(file, job.parent / "bars")
            runs.append(foldcast("predict", job, "--json"))
        click.echo(
            f"{length} days of history: {runs[-1].json()['rows']:,} new rows in "
            f"{median(run.seconds for run in runs):.2f} s, {max(run.peak_gb for run in runs):.2f} GB"
        )


def _feed(folder: Path, name: str, days: int, assets: int, **settings: object) -> tuple[Path, list[Path]]:
    """A new job with a file for each day of history, and the files of the days to come."""

    def write(partial: Path) -> None:
        for number, day in enumerate(by_day(simulate_bars((days + _PREDICTS) * 1440, assets))):
            day.to_parquet(partial / f"day-{number:05d}.parquet", index=False)

    ensure_database(folder)
    files = sorted(once(folder / "data" / f"daily-{days}x{assets}", write).iterdir())
    bars = folder / name / "bars"
    remove(bars)
    bars.mkdir(parents=True)
    for file in files[:days]:
        shutil.copy2(file, bars)
    job = write_job(bars.parent, name=name, recipe="crypto", data="bars", **settings)
    forget(job)
    return job, files[days:]
