"""What is measured: a folder with job.yaml, test rows without labels (`test*`) and truth.parquet."""

import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import pandas as pd

from benchmarks.measure import foldcast, isolate, module
from foldcast.files import atomic, remove
from foldcast.job import Job
from foldcast.jobfile import load_job
from foldcast.recipes import recipe_class
from foldcast.recipes.crypto.simulate import write_market
from foldcast.store import Store

SIMULATED: dict[str, tuple[str, int, dict[str, Any]]] = {
    "crypto": ("crypto", 600_000, {"assets": 14}),
    "g-research": ("crypto", 24_236_806, {"assets": 14, "suffix": ".csv"}),
    "g-research-tenth": ("crypto", 2_423_681, {"assets": 14, "suffix": ".csv"}),
    "200-assets": ("crypto", 4_032_000, {"assets": 200}),
    "orderbook": ("orderbook", 240_000, {}),
    "1500-files": ("orderbook", 3_000_000, {}),
    "volume": ("volume", 613_000, {}),
    "tabular": ("tabular", 25_000, {}),
}
"""Each case's recipe, training rows and further arguments for its simulation."""


@dataclass(frozen=True)
class Case:
    folder: Path

    @property
    def job_file(self) -> Path:
        return self.folder / "job.yaml"

    @property
    def job(self) -> Job:
        return load_job(self.job_file)

    @property
    def test(self) -> Path:
        return min(self.folder.glob("test*"))

    @property
    def truth(self) -> Path:
        return self.folder / "truth.parquet"


def _workshop(context: click.Context, option: click.Parameter, folder: Path | None) -> Path:
    folder = (folder or Path(context.with_resource(tempfile.TemporaryDirectory()))).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    isolate(folder / "home")
    return folder


folder_option = click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_workshop,
    help="Where simulated data and foldcast's state go. Data that is there is reused. [default: temporary]",
)
rows_option = click.option("--rows", type=click.IntRange(1000), help="Training rows of a simulated case.")


def find_case(name: str, folder: Path, rows: int | None = None) -> Case:
    """A simulated case by its name, written unless it is there; or else a folder of the user's."""
    if name not in SIMULATED:
        case = Case(Path(name).absolute())
        if not (case.job_file.is_file() and case.truth.is_file() and any(case.folder.glob("test*"))):
            raise click.UsageError(
                f"{name} is neither a simulated case ({', '.join(SIMULATED)}) "
                "nor a folder with job.yaml, test* and truth.parquet."
            )
        return case
    rows = rows or SIMULATED[name][1]
    case = Case(folder / "data" / f"{name}-{rows}")
    if not case.folder.exists():
        module("cases", name, rows, case.folder)  # in a process of its own, which gives its memory back
    return case


def once(folder: Path, write: Callable[[Path], object]) -> Path:
    """Fill a folder, whole or not at all, unless it is there."""
    if not folder.exists():
        with atomic(folder, durable=False) as partial:
            partial.mkdir()
            write(partial)
    return folder


def write_job(folder: Path, **settings: Any) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "job.yaml").write_text(json.dumps(settings, indent=1, default=str), encoding="utf-8")
    return folder / "job.yaml"


def forget(job: Path) -> None:
    """Remove all that foldcast has cached or trained for the job."""
    remove(Store(load_job(job).name).folder)


def ensure_database(folder: Path) -> None:
    """Create Prefect's embedded database, which a user pays for only once."""
    if not (folder / "home" / "prefect").exists():
        foldcast("validate", find_case("crypto", folder, 3_000).job_file)


def by_day(bars: pd.DataFrame) -> list[pd.DataFrame]:
    """Simulated bars, one frame for each day."""
    return [day for _, day in bars.groupby(bars["timestamp"] // 86_400)]


def _simulate(name: str, rows: int, folder: Path) -> None:
    recipe, _, market = SIMULATED[name]
    settings = write_market(folder, rows, **market) if market else recipe_class(recipe).simulate(folder, rows)
    write_job(folder, name=f"{name}-{rows}", recipe=recipe, **settings)


if __name__ == "__main__":
    once(Path(sys.argv[3]), lambda partial: _simulate(sys.argv[1], int(sys.argv[2]), partial))
