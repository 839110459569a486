"""Points Prefect's client at a server, and checks that the server answers."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings, temporary_settings

from foldcast.errors import FoldcastError
from foldcast.server import state

_FLUSH_SECONDS = 10


@dataclass(frozen=True)
class Api:
    url: str
    password: str | None = field(repr=False)
    external: bool = False
    """Whether it is someone else's server, with its own database."""


def local_api(port: int) -> Api:
    return Api(f"{state.origin(port)}/api", state.password())


def offered_api() -> Api | None:
    """The running `foldcast serve`, unless it has a password that this process lacks."""
    url = state.offered_api()
    api = Api(url, state.password()) if url else None
    return None if api is None or fault(api) else api


def configured_api() -> Api | None:
    """The server in the user's own Prefect settings. An empty PREFECT_API_URL overrides a profile's."""
    settings = get_current_settings().api
    url = os.environ.get("PREFECT_API_URL", settings.url)
    if not url:
        return None
    saved = settings.auth_string.get_secret_value() if settings.auth_string else None
    password = os.environ.get("PREFECT_API_AUTH_STRING") or saved
    # By its number, as only that address is kept away from a proxy.
    own = url.rstrip("/").replace("//localhost:", f"//{state.HOST}:")
    if own == state.offered_api():
        return Api(own, password or state.password())
    return Api(url, password or None, external=True)


@contextmanager
def connected(api: Api) -> Iterator[SyncPrefectClient]:
    """Make `api` the server that flows use."""
    _bypass_proxy()
    updates: dict = {"home": state.folder(), "api.url": api.url, "api.auth_string": api.password}
    with temporary_settings(updates), get_client(sync_client=True) as client:
        try:
            yield client
        except httpx.TransportError as error:
            if not str(error.request.url).startswith(str(client.api_url)):
                raise
            raise FoldcastError(
                f"The Prefect server at {api.url} went away during the run ({error}). Run the command again."
            ) from error
        finally:
            flush()


def fault(api: Api) -> str | None:
    """Why the server cannot be used, asked once, without the client's minute of retries."""
    with connected(api) as client:
        try:
            request = client._client.build_request("GET", "/hello", timeout=15)
            httpx.Client.send(client._client, request).raise_for_status()
        except httpx.HTTPStatusError as error:
            if error.response.status_code in (401, 403):
                return "it refused the password or key. Set PREFECT_API_AUTH_STRING or PREFECT_API_KEY"
            return f"it answered {error.response.status_code}. Check the address, which ends in /api"
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return f"it cannot be reached ({error}). Start it, or correct the address"
    return None


def require(api: Api) -> None:
    if cause := fault(api):
        raise FoldcastError(
            f"PREFECT_API_URL (in the environment or your Prefect profile) is {api.url}, but {cause}, "
            "or set PREFECT_API_URL to nothing to use foldcast's own server."
        )


def _bypass_proxy() -> None:
    """The password must never travel to a proxy on its way to this machine."""
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
        if hosts != "*" and state.HOST not in hosts.split(","):
            os.environ["no_proxy"] = f"{hosts},{state.HOST}".lstrip(",")


def flush() -> None:
    """Send the logs and events that are still queued."""
    # In a thread, because beside a notebook's event loop these calls would only return coroutines.
    with ThreadPoolExecutor(2) as pool:
        for worker in (EventsWorker, APILogWorker):
            pool.submit(worker.drain_all, _FLUSH_SECONDS)
