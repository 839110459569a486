"""Gives flows a Prefect server to record their runs on. Importing this does not import Prefect."""

import gc
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from foldcast.environment import home
from foldcast.errors import FoldcastError
from foldcast.server import process, stand_in, state

_TRACKED: ContextVar[Path | None] = ContextVar("tracked", default=None)


@contextmanager
def tracking(meanwhile: Callable[[], object] | None = None) -> Iterator[None]:
    """Flows called inside this block are recorded, and the terminal shows their progress.

    The server is the one in the user's Prefect settings, or else a running `foldcast serve`, or else an
    embedded one that lasts as long as the block. `meanwhile` is called while that one starts. Enter this
    before importing anything heavy: a process without threads can share its imports with the server.
    """
    with _server_faults_explained(), ExitStack() as stack:
        if _TRACKED.get() == home():
            if meanwhile:
                meanwhile()
        else:
            _connect(stack, meanwhile)
            stack.callback(_TRACKED.reset, _TRACKED.set(home()))
        yield


@contextmanager
def _server_faults_explained() -> Iterator[None]:
    import httpx

    try:
        yield
    except httpx.HTTPError as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise FoldcastError(
            f"Prefect's server could not record the run ({cause}). Check that it is up and that its disk has "
            f"room, then run it again. An embedded one keeps its database and log in {state.folder()}."
        ) from error


def import_prefect() -> bool:
    """Import Prefect without letting it create ~/.prefect. Return whether this is its first import."""
    first = "prefect" not in sys.modules
    if first and not Path("~/.prefect").expanduser().exists():
        os.environ.setdefault("PREFECT_HOME", str(state.folder()))
    with _no_collection():
        importlib.import_module("prefect.main")
    return first


def _connect(stack: ExitStack, meanwhile: Callable[[], object] | None) -> None:
    first = import_prefect()
    import httpx

    from foldcast.server import claims, connection, console

    api = connection.configured_api() if _TRACKED.get() is None else None
    if api:
        connection.require(api)
    else:
        api = connection.offered_api()
    if api and not api.external:
        stack.enter_context(stand_in.standing_by(state.last_port()))
    server = None if api else stack.enter_context(process.started("embedded", fork=first))
    if meanwhile:
        meanwhile()
    if server:
        api = connection.local_api(server.port())
    assert api
    stack.enter_context(console.short_logs())
    client = stack.enter_context(connection.connected(api))
    folder = claims.claims_folder(api.url if api.external else None)

    def tidy() -> None:
        # A server that has gone must not hide the run's own outcome. The next start tries again.
        with suppress(httpx.HTTPError):
            claims.crash_abandoned(client, folder)

    tidy()
    stack.callback(tidy)
    stack.enter_context(claims.claiming(folder))


@contextmanager
def _no_collection() -> Iterator[None]:
    """Imports make many objects and no garbage, so collecting meanwhile is wasted time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
