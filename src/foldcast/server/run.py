"""The process that executes one flow run for `foldcast serve`."""

import gc
import os
import signal
import sys
from contextlib import suppress
from uuid import UUID

from foldcast.server import lifeline


def main(entrypoint: str, run: UUID, label: str) -> None:
    lifeline.watch(_end, grace=0)
    gc.disable()
    from prefect.client.orchestration import get_client
    from prefect.exceptions import Abort, Pause
    from prefect.flow_engine import run_flow

    from foldcast.server import connection, console, deployments

    flow = deployments.load_flow(entrypoint)
    gc.freeze()
    gc.enable()
    with get_client(sync_client=True) as client:
        flow_run = client.read_flow_run(run)
    with console.short_logs(f"{label}: "):
        with suppress(Abort, Pause):
            run_flow(flow, flow_run=flow_run, return_type="state")
        connection.flush()


def _end() -> None:
    """End at once, with any workers. The store survives that, and finished fits are reused next time."""
    if os.name == "posix":
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1], UUID(sys.argv[2]), sys.argv[3])
