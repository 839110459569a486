"""What foldcast takes from, and sets in, the process's environment."""

import os
from pathlib import Path

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def silence_telemetry() -> None:
    """Must run before Prefect or Great Expectations is imported. The user's own settings win."""
    for name, value in _NO_TELEMETRY.items():
        os.environ.setdefault(name, value)


def home() -> Path:
    """The folder that holds all state."""
    return Path(os.environ.get("FOLDCAST_HOME") or "~/.foldcast").expanduser().absolute()
