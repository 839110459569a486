import itertools
import json
import os
from pathlib import Path

import pytest

import foldcast  # noqa: F401  (turns telemetry off before anything imports Prefect)

_NUMBERS = itertools.count()


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """One FOLDCAST_HOME for the session. Jobs keep apart by their names."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("home")
        for name in [name for name in os.environ if name.startswith(("PREFECT_API_", "PREFECT_SERVER_API_"))]:
            patch.delenv(name)
        patch.setenv("FOLDCAST_HOME", str(folder))
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield folder


@pytest.fixture(scope="session")
def server(home):
    """A real embedded Prefect server, shared by every flow that runs in this process."""
    from foldcast.server.tracking import tracking

    with tracking():
        yield


@pytest.fixture(scope="session")
def real_data():
    """Real market data, which cannot be redistributed. FOLDCAST_TEST_DATA names its folder."""
    folder = Path(os.environ.get("FOLDCAST_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("no real data")
    return folder


@pytest.fixture(scope="session")
def write_job():
    """write_job(folder, **settings) writes job.yaml, under a new name unless given one."""

    def write(folder, **settings):
        path = folder / "job.yaml"
        path.write_text(json.dumps({"name": f"job{next(_NUMBERS)}"} | settings, default=str))
        return path

    return write


@pytest.fixture(scope="session")
def simulated_job(tmp_path_factory, write_job):
    """simulated_job(recipe, rows, **settings) writes simulated data and returns a quick job's file."""
    from foldcast.recipes import recipe_class

    def make(recipe="crypto", rows=12_000, data_seed=0, **settings):
        folder = tmp_path_factory.mktemp(recipe)
        quick = {"recipe": recipe, "folds": {"k": 3}, "params": {"rounds": 15}}
        return write_job(folder, **quick | recipe_class(recipe).simulate(folder, rows, data_seed) | settings)

    return make


@pytest.fixture
def cli(server):
    """cli("retrain", job, "--json") runs a command in this process, and returns click's result."""
    from click.testing import CliRunner

    from foldcast.cli import main

    return lambda *arguments: CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
