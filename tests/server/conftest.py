import os
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import httpx
import psutil
import pytest


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    """A new FOLDCAST_HOME, and no Prefect server in the settings, for this process and its children."""
    for name in ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "PREFECT_SERVER_API_AUTH_STRING"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("FOLDCAST_HOME", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture
def user_env(own_home, tmp_path):
    """The environment of a user who has never used Prefect."""
    (tmp_path / "user").mkdir()
    plain = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    return plain | {"HOME": str(tmp_path / "user")}


@pytest.fixture
def recorded(own_home):
    """Query the embedded database, and return the rows."""

    def query(sql, home=own_home):
        with closing(sqlite3.connect(home / "prefect" / "prefect.db")) as connection:
            return connection.execute(sql).fetchall()

    return query


@pytest.fixture
def eventually():
    """Wait until a function returns something true, and return that."""

    def wait(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "It never happened."
            time.sleep(0.2)
        return result

    return wait


@pytest.fixture
def gone():
    def check(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return check


@pytest.fixture
def small_job(simulated_job):
    def write(name="spot", **settings):
        return simulated_job(name=name, **{"models": ["lightgbm"], "folds": {"k": 2}} | settings)

    return write


def _asked(client, *request, **options):
    """Prefect answers 503 when SQLite is busy, and expects a client to ask again, as its own does."""
    for pause in (0, 0.2, 0.5, 1, 2, 4):
        time.sleep(pause)
        answer = client.request(*request, **options)
        if answer.status_code != httpx.codes.SERVICE_UNAVAILABLE:
            break
    answer.raise_for_status()
    return answer.json() if answer.content else None


@dataclass
class Api:
    """Just enough of Prefect's REST API, spoken as an outside script would."""

    origin: str
    password: str

    def call(self, path, body=None, method=None):
        options = {"base_url": f"{self.origin}/api", "auth": tuple(self.password.split(":")), "timeout": 60}
        with httpx.Client(**options) as client:
            token = _asked(client, "GET", "/csrf-token", params={"client": "test"})["token"]
            headers = {"Prefect-Csrf-Client": "test", "Prefect-Csrf-Token": token}
            method = method or ("GET" if body is None else "POST")
            return _asked(client, method, path, json=body, headers=headers)

    def deployment(self, name):
        return self.call(f"/deployments/name/{name}")

    def start(self, name, **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.call(path, {"parameters": parameters})["id"]

    def state(self, run):
        return self.call(f"/flow_runs/{run}")["state"]

    def ended(self, run):
        state = self.state(run)
        return state if state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") else None

    def runs(self, name):
        ours = {"id": {"any_": [self.deployment(name)["id"]]}}
        return self.call("/flow_runs/filter", {"deployments": ours, "sort": "EXPECTED_START_TIME_ASC"})

    def of_run(self, kind, run):
        return self.call(f"/{kind}/filter", {"flow_runs": {"id": {"any_": [run]}}})


@pytest.fixture
def launch(user_env, tmp_path):
    """Start one of the environment's commands, which is stopped after the test."""
    started = []

    def start(program, *arguments, env=None, **options):
        command = [Path(sys.executable).with_name(program), *map(str, arguments)]
        options = {"cwd": tmp_path, "text": True} | options
        started.append(psutil.Popen(command, env=user_env | (env or {}), **options))
        return started[-1]

    yield start
    for process in reversed(started):
        with process:
            if process.poll() is None:
                process.terminate()
            # Prefect's worker turns SIGTERM into SIGINT, which a background shell has told it to ignore.
            for stubborn in psutil.wait_procs([process], timeout=15)[1]:
                stubborn.kill()


@pytest.fixture
def serve(launch, own_home):
    """Start `foldcast serve`, and return its process and its API."""

    def start(*jobs, env=None, port=0):
        process = launch("foldcast", "serve", *jobs, "--port", port, env=env, stdout=subprocess.PIPE)
        welcome = "".join(takewhile(lambda line: not line.startswith("Serving"), process.stdout))
        [origin] = re.findall(r"Reports +(\S+)/reports/", welcome)
        home = Path((env or {}).get("FOLDCAST_HOME", own_home))
        return process, Api(origin, (home / "prefect" / "password").read_text().strip())

    return start
