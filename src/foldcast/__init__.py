"""foldcast keeps a market forecast fresh, and tells the truth about its score."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldcast.environment import silence_telemetry

silence_telemetry()

if TYPE_CHECKING:
    from foldcast.api import (
        compare,
        monitor,
        predict,
        promote,
        publish,
        retrain,
        rollback,
        status,
        tune,
        validate,
    )
    from foldcast.errors import DataError, FoldcastError, JobError, StoreError
    from foldcast.jobfile import load_job
    from foldcast.live import Live
    from foldcast.verdict import Refused

__all__ = [
    "DataError",
    "FoldcastError",
    "JobError",
    "Live",
    "Refused",
    "StoreError",
    "compare",
    "load_job",
    "monitor",
    "predict",
    "promote",
    "publish",
    "retrain",
    "rollback",
    "status",
    "tune",
    "validate",
]


def __getattr__(name: str) -> Any:
    """Names are imported on first use, so that the command line starts at once."""
    if name in __all__:
        for module in ("errors", "verdict", "api", "live"):
            if value := getattr(import_module(f"foldcast.{module}"), name, None):
                return value
    raise AttributeError(f"module 'foldcast' has no attribute {name!r}")
