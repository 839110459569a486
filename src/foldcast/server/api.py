"""Builds Prefect's own web application, locked down. Only the server's process may call this."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from foldcast.server import database, state

_DATABASE_VARIABLES = ("PREFECT_SERVER_DATABASE_CONNECTION_URL", "PREFECT_API_DATABASE_CONNECTION_URL")
_HOUSEKEEPING_SECONDS = 86400

# Nobody watches a one-off command's server, so it writes in few large batches and runs no automations.
_EMBEDDED = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_EVENTS_STREAM_OUT_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "500",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500",
}


def create(port: int, embedded: bool) -> Any:
    """The API, with the UI and the scheduler unless it is `embedded`."""
    own_database = not any(os.environ.get(name) for name in _DATABASE_VARIABLES)
    os.environ.update(_settings(port) | (_EMBEDDED if embedded else {}))
    os.environ["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = str(not own_database)
    for name in ("PREFECT_PROFILE", "PREFECT_PROFILES_PATH", "PREFECT_API_KEY"):
        os.environ.pop(name, None)
    if "prefect" in sys.modules:
        from prefect.context import refresh_global_settings_context

        refresh_global_settings_context()
    if own_database:
        database.prepare(state.folder() / "prefect.db")
    from prefect.server.api import server

    if not embedded:
        return server.create_app()
    # FastAPI builds routers in order until one matches, which takes longer than all of a run's requests.
    server.API_ROUTERS = tuple(sorted(server.API_ROUTERS, key=lambda router: router not in _used_by_flows()))  # type: ignore[assignment]
    app = server.create_app(ephemeral=True)
    if own_database and not _housekeeping_due():
        app.router.lifespan_context = _recording
    return app


def _settings(port: int) -> dict[str, str]:
    return {
        "PREFECT_HOME": str(state.folder()),
        "PREFECT_API_URL": f"{state.origin(port)}/api",
        "PREFECT_API_AUTH_STRING": state.password(),
        "PREFECT_SERVER_API_AUTH_STRING": state.password(),
        "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": state.origin(port),
        # In memory, a restart would forget who holds the slots of a worker's deployments.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        # A relative address also works as localhost, and through a tunnel.
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(state.folder() / "ui"),
    }


def _used_by_flows() -> list[Any]:
    from prefect.server import api

    used = [
        api.admin,
        api.artifacts,
        api.csrf_token,
        api.events,
        api.flow_runs,
        api.flows,
        api.logs,
        api.root,
    ]
    return [module.router for module in used]


def _housekeeping_due() -> bool:
    """True once a day, so that old events are pruned even if `foldcast serve` is never used."""
    stamp = state.folder() / "housekeeping"
    due = stamp.exists() and time.time() - stamp.stat().st_mtime > _HOUSEKEEPING_SECONDS
    if due or not stamp.exists():
        stamp.touch()
    return due


@asynccontextmanager
async def _recording(app: Any) -> AsyncIterator[None]:
    """Run only the services that write events and task runs to the database."""
    import httpx
    from prefect.server.orchestration.instrumentation_policies import drain_pending_flow_run_state_events
    from prefect.server.services.base import RunInEphemeralServers

    async with RunInEphemeralServers.running():
        # The first requests are slow. Make them while the parent is still importing.
        user, _, secret = state.password().partition(":")
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, auth=(user, secret), trust_env=False) as client:
            for path in ("hello", "csrf-token?client=warm-up"):
                await client.get(f"http://{state.HOST}/api/{path}")
        yield
        await drain_pending_flow_run_state_events()
        # Let the services take what is still in their queues.
        await asyncio.sleep(0.01)
