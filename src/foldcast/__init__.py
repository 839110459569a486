"""foldcast keeps a market forecast fresh, and tells the truth about its score."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldcast.environment import silence_telemetry

silence_telemetry()

if TYPE_CHECKING:
    from foldcast.api import predict, publish, retrain, validate
    from foldcast.errors import DataError, FoldcastError, JobError, StoreError
    from foldcast.jobfile import load_job
    from foldcast.verdict import Refused

__all__ = [
    "DataError",
    "FoldcastError",
    "JobError",
    "Refused",
    "StoreError",
    "load_job",
    "predict",
    "publish",
    "retrain",
    "validate",
]


def __getattr__(name: str) -> Any:
    """Names are imported on first use, so that the command line starts at once."""
    if name in __all__:
        for module in ("errors", "verdict", "api"):
            if value := getattr(import_module(f"foldcast.{module}"), name, None):
                return value
    raise AttributeError(f"module 'foldcast' has no attribute {name!r}")
