"""The server's own process: Prefect's API, and for `foldcast serve` its UI and the reports.

It answers its parent with one line on standard output: the port once it is ready, or why it failed.
"""

import asyncio
import gc
import os
import signal
import socket
import sys
import threading
import traceback
from typing import Any, NoReturn, cast

from foldcast.environment import home
from foldcast.server import database, lifeline, state
from foldcast.server.process import GRACE, Kind

_DATABASE_VARIABLES = ("PREFECT_SERVER_DATABASE_CONNECTION_URL", "PREFECT_API_DATABASE_CONNECTION_URL")

# Nobody watches a one-off command's server, so it writes in few large batches and runs no automations.
_EMBEDDED = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_EVENTS_STREAM_OUT_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "500",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500",
}


def main(kind: Kind, port: int) -> NoReturn:
    gc.disable()
    answer = os.dup(1)
    os.dup2(2, 1)
    stop = threading.Event()
    lifeline.watch(stop.set, GRACE)
    code = 1
    try:
        listener = socket.create_server((state.HOST, port), backlog=512)
        port = listener.getsockname()[1]
        app = _app(kind, port)
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        asyncio.run(_serve(app, listener, stop, answer))
        code = 0
    except Exception as error:
        traceback.print_exc()
        cause = str(error).partition("\n")[0] or type(error).__name__
        os.write(answer, f"The server cannot start: {cause}. See {state.folder() / 'server.log'}.\n".encode())
    finally:
        sys.stderr.flush()
        os._exit(code)


def _app(kind: Kind, port: int) -> Any:
    os.environ["FOLDCAST_HOME"] = str(home())
    os.chdir(state.folder())
    return _prefect_app(kind, port)


def _prefect_app(kind: Kind, port: int) -> Any:
    own_database = not any(os.environ.get(name) for name in _DATABASE_VARIABLES)
    os.environ.update(_settings(port) | (_EMBEDDED if kind == "embedded" else {}))
    os.environ["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = str(not own_database)
    for name in ("PREFECT_PROFILE", "PREFECT_PROFILES_PATH", "PREFECT_API_KEY"):
        os.environ.pop(name, None)
    if "prefect" in sys.modules:
        from prefect.context import refresh_global_settings_context

        refresh_global_settings_context()
    if own_database:
        database.prepare(state.folder() / "prefect.db")
    from prefect.server.api.server import create_app

    return create_app(ephemeral=kind == "embedded")


def _settings(port: int) -> dict[str, str]:
    return {
        "PREFECT_HOME": str(state.folder()),
        "PREFECT_API_URL": f"{state.origin(port)}/api",
        "PREFECT_API_AUTH_STRING": state.password(),
        "PREFECT_SERVER_API_AUTH_STRING": state.password(),
        "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": state.origin(port),
        # A relative address also works as localhost, and through a tunnel.
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(state.folder() / "ui"),
    }


async def _serve(app: Any, listener: socket.socket, stop: threading.Event, answer: int) -> None:
    import uvicorn

    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", timeout_keep_alive=60)
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    async with app.router.lifespan_context(app):
        await server.startup([listener])
        gc.freeze()
        gc.enable()
        os.write(answer, f"{listener.getsockname()[1]}\n".encode())
        await asyncio.to_thread(stop.wait)


if __name__ == "__main__":
    main(cast(Kind, sys.argv[1]), int(sys.argv[2]))
