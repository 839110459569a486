import os
import sqlite3
import time
from contextlib import closing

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
