"""What the servers keep under FOLDCAST_HOME. Nothing heavy is imported here."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from foldcast.environment import home
from foldcast.errors import FoldcastError
from foldcast.files import atomic, lock, read_json, write_json

HOST = "127.0.0.1"
DEFAULT_PORT = 4200
PASSWORD_VARIABLE = "PREFECT_SERVER_API_AUTH_STRING"


def folder() -> Path:
    """Prefect's home, which only its owner can enter."""
    path = home() / "prefect"
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise FoldcastError(
            f"{path}: cannot create the folder ({error.strerror}). Set FOLDCAST_HOME to a writable place."
        ) from None
    return path


def origin(port: int) -> str:
    return f"http://{HOST}:{port}"


def password_file() -> Path:
    return folder() / "password"


def password() -> str:
    """The user's choice, or else one generated on first use. It has the form user:secret."""
    if chosen := os.environ.get(PASSWORD_VARIABLE):
        return chosen
    path = password_file()
    with lock(path.with_suffix(".lock")):
        if not path.exists() or not path.read_text(encoding="utf-8").strip():
            with atomic(path) as partial:
                partial.touch(mode=0o600)
                partial.write_text(f"foldcast:{secrets.token_urlsafe(24)}\n", encoding="utf-8")
        return path.read_text(encoding="utf-8").strip()


def last_port() -> int:
    """The port that `foldcast serve` has now, or had last."""
    path = home() / "prefect" / "serve.json"
    return read_json(path)["port"] if path.exists() else DEFAULT_PORT


def remember_port(port: int) -> None:
    write_json(folder() / "serve.json", {"port": port})


@contextmanager
def sole_serve() -> Iterator[None]:
    """Held by `foldcast serve`, so that two of them never run the same schedules."""
    guard = lock(folder() / "serve.lock")
    try:
        guard.acquire(timeout=1)
    except Timeout:
        raise FoldcastError(
            f"foldcast serve is already running for {home()}, at {origin(last_port())}. "
            "Stop it, and give all your jobs to one serve."
        ) from None
    try:
        yield
    finally:
        guard.release()


@contextmanager
def offering_api() -> Iterator[None]:
    """Tell other commands that the API at `last_port` is up."""
    with lock(folder() / "api.lock"):
        yield


def offered_api() -> str | None:
    """The API of the running `foldcast serve`, if there is one."""
    return f"{origin(last_port())}/api" if held("api.lock") else None


def held(name: str) -> bool:
    """Whether some process holds the lock of this name."""
    # Commands ask in turn, or one would take another's question for a holder.
    with lock(folder() / "ask.lock"):
        try:
            with lock(folder() / name).acquire(blocking=False):
                return False
        except Timeout:
            return True
