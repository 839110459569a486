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
from foldcast.errors import FoldcastError
from foldcast.server import api, lifeline, state
from foldcast.server.process import Kind


def main(kind: Kind, port: int) -> NoReturn:
    gc.disable()
    answer = os.dup(1)
    os.dup2(2, 1)
    stop = threading.Event()
    # A command would rather wait on a busy machine than lose its records; serve has promised a quick stop.
    lifeline.watch(stop.set, 20 if kind == "embedded" else 3)
    code = 1
    try:
        listener = socket.create_server((state.HOST, port), backlog=512)
        # Connections inherit this. Without it each answer waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        app = _app(kind, port)
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        # Not asyncio.run, which would spend time tidying a process that is about to end.
        asyncio.new_event_loop().run_until_complete(_serve(app, listener, stop, answer))
        code = 0
    except FoldcastError as error:
        os.write(answer, f"{error}\n".encode())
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
    app = None if kind == "reports" else api.create(port, embedded=kind == "embedded")
    if kind == "embedded":
        return app
    from foldcast.server.pages import with_reports

    return with_reports(app)


async def _serve(app: Any, listener: socket.socket, stop: threading.Event, answer: int) -> None:
    import uvicorn

    # Started by hand: uvicorn's own loop polls for the request to stop, and then waits on open pages.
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
