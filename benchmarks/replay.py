"""Lives through a crypto case's test period day by day, as a schedule would."""

from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.cases import find_case, folder_option, forget, rows_option, write_job
from benchmarks.measure import foldcast
from benchmarks.plain import as_bars, asset_weights, read, residual_target
from benchmarks.scoring import correlation
from benchmarks.soundness import check, check_ledger, keyed, ledger_rows
from foldcast.files import remove
from foldcast.store import Store

NAME = "replay"
_MOST_GROWTH = 1.5


@click.command()
@click.argument("name", metavar="[CASE]", default="crypto")
@click.option("--days", default=10, show_default=True)
@click.option("--keep-versions", default=3, show_default=True, help="Few, so that pruning shows in the disk.")
@folder_option
@rows_option
def replay(name: str, days: int, keep_versions: int, folder: Path, rows: int | None) -> None:
    """Each day: a new file, predict, monitor, retrain. Checks the ledger, the live score, memory and disk."""
    case = find_case(name, folder, rows)
    if case.job.recipe != "crypto":
        raise click.UsageError(f"{case.job_file} is not a crypto job.")
    remove(folder / NAME)
    settings = case.job.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    own = {"name": NAME, "data": "bars", "publish": None, "notify": None, "keep_versions": keep_versions}
    job, feed, store = write_job(folder / NAME, **settings | own), folder / NAME / "bars", Store(NAME)
    forget(job)
    feed.mkdir()
    bars, test = as_bars(read(case.job.data)), as_bars(read([case.test]))
    bars.to_parquet(feed / "0000.parquet", index=False)
    weights = asset_weights(bars, case.job.assets)
    foldcast("retrain", job)

    seconds = keyed(test).index.get_level_values("second")
    log = []
    for day, new in list(test.groupby((seconds - seconds.min()) // 86_400 + 1))[:days]:
        new.to_parquet(feed / f"{day:04d}.parquet", index=False)
        bars = pd.concat([bars, new], ignore_index=True)
        runs = [foldcast(command, job, "--json") for command in ("predict", "monitor", "retrain")]
        health, retrained = runs[1].json(), runs[2].json()
        published = check_ledger(store, bars)
        check(keyed(new).index.isin(keyed(ledger_rows(store)).index).all(), f"day {day} is not in the ledger")
        live, expected = health["score"], _live_score(store, bars, weights)
        check(np.isclose(live, expected, rtol=0, atol=1e-6), f"the live score is {live}, not {expected}")
        log.append(
            {
                "day": day,
                "ledger rows": published,
                "live score": live,
                "independent": expected,
                "drift": health["drifted"],
                "decay": health["decayed"],
                "promoted": retrained["promoted"],
                "seconds": round(sum(run.seconds for run in runs), 1),
                "peak GB": round(max(run.peak_gb for run in runs), 2),
                "store MB": sum(f.stat().st_size for f in store.folder.rglob("*") if f.is_file()) // 10**6,
            }
        )
        click.echo(f"Day {day}: {retrained['decision']}", err=True)

    table = pd.DataFrame(log)
    click.echo(table.to_string(index=False))
    # The data grows, so a little growth is due. Disk is judged from the day on which pruning begins.
    share = len(bars) / (len(bars) - table["ledger rows"].iloc[-1])
    for column, first in (("peak GB", 0), ("store MB", min(keep_versions, len(table) - 1))):
        check(table[column].max() <= _MOST_GROWTH * share * table[column][first], f"{column} keeps growing")
    click.echo(
        f"{len(table)} days: no ledger row is missing or doubled, and the live score equals the independent "
        f"one. Drift fired on {table['drift'].sum()}, and {table['promoted'].sum()} retrains were promoted."
    )


def _live_score(store: Store, bars: pd.DataFrame, weights: pd.Series) -> float:
    known = keyed(bars.assign(y=residual_target(bars, weights), weight=bars["Asset_ID"].map(weights)))
    ledger = keyed(ledger_rows(store).query("status in ['ok', 'cold']"))
    rows = ledger[["Target"]].join(known[["y", "weight"]]).dropna()
    return correlation(rows["y"], rows["Target"], rows["weight"])
