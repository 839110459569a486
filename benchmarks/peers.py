"""From files to predictions: foldcast, the notebook baseline and AutoGluon, one after another."""

import json
import tempfile
from pathlib import Path
from typing import Any

import click
import pandas as pd

from benchmarks.cases import SIMULATED, Case, ensure_database, find_case, folder_option, forget, rows_option
from benchmarks.handover import finish
from benchmarks.measure import Measured, foldcast, module
from benchmarks.scoring import score

CONTESTANTS = ("foldcast", "notebook", "autogluon", "autogluon-all-rows")
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(epilog=f"Simulated cases: {', '.join(SIMULATED)}.")
@click.argument("name", metavar="CASE")
@click.option("--only", multiple=True, type=click.Choice(CONTESTANTS), help="Run this one; repeat for more.")
@click.option(
    "--autogluon",
    "python",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    envvar="AUTOGLUON_PYTHON",
    help="The Python of AutoGluon's environment. Without it AutoGluon is left out.",
)
@click.option("--cap", default=240.0, show_default=True, help="AutoGluon's seconds for each target.")
@click.option("--results", type=_FILE, help="Append each result to this file, as a line of JSON.")
@folder_option
@rows_option
def peers(
    name: str,
    only: tuple[str, ...],
    python: Path | None,
    cap: float,
    results: Path | None,
    folder: Path,
    rows: int | None,
) -> None:
    """Time, peak memory and test score on CASE: a simulated case, or a folder of your own."""
    if not python and any(contestant.startswith("autogluon") for contestant in only):
        raise click.UsageError("Name AutoGluon's Python with --autogluon. benchmarks/README.md says how.")
    case, records = find_case(name, folder, rows), []
    for contestant in only or CONTESTANTS[: 3 if python else 2]:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            out = Path(scratch) / "predictions.parquet"
            if contestant == "foldcast":
                ensure_database(folder)
                measured, note = _foldcast(case, out)
            elif contestant == "notebook":
                measured, note = module("notebook", case.job_file, case.test, out), ""
            else:
                assert python
                measured, note = _autogluon(case, out, python.absolute(), cap, contestant == "autogluon")
            metric, value = score(case.job, pd.read_parquet(case.truth), pd.read_parquet(out))
        click.echo(f"{contestant}: {measured}, {metric} {value:.4f}. {note}", err=True)
        record = {"case": case.folder.name, "contestant": contestant, "metric": metric, "score": value}
        records.append(record | {"seconds": measured.seconds, "peak_gb": measured.peak_gb, "note": note})
        if results:
            with results.open("a", encoding="utf-8") as file:
                file.write(json.dumps(records[-1]) + "\n")
    click.echo(table(records))


@click.command()
@click.argument("results", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def ratios(results: Path) -> None:
    """Print a results file as a table, with each contestant's time as a multiple of foldcast's."""
    click.echo(table([json.loads(line) for line in results.read_text(encoding="utf-8").splitlines()]))


def table(records: list[dict[str, Any]]) -> str:
    """Markdown. Repeated runs give their median."""
    runs = pd.DataFrame(records).groupby(["case", "metric", "contestant"])
    medians = runs[["score", "seconds", "peak_gb"]].median().assign(runs=runs.size())
    lines = [
        "| Case | Contestant | Runs | Seconds | × foldcast's | Peak GB | Test score |",
        "| --- " * 7 + "|",
    ]
    for (case, metric, contestant), own in medians.iterrows():
        ours = medians["seconds"].get((case, metric, "foldcast"))
        ratio = f"{own.seconds / ours:.1f}" if ours else ""
        lines.append(
            f"| {case} | {contestant} | {own.runs:.0f} | {own.seconds:.1f} | {ratio} | {own.peak_gb:.2f} "
            f"| {metric} {own.score:.4f} |"
        )
    return "\n".join(lines)


def _foldcast(case: Case, out: Path) -> tuple[Measured, str]:
    forget(case.job_file)
    retrain = foldcast("retrain", case.job_file)
    predict = foldcast("predict", case.job_file, case.test, "--out", out)
    return retrain.then(predict), f"retrain {retrain}; predict {predict}."


def _autogluon(case: Case, out: Path, python: Path, cap: float, thinned: bool) -> tuple[Measured, str]:
    export = module("handover", case.job_file, case.test, out.parent, "thinned" if thinned else "all")
    measured = module("autogluon_fit", out.parent, cap, python=python)
    finish(case.job, out.parent).to_parquet(out)
    return measured, f"Not counted: {export.seconds:.1f} s to read the data and export features."
