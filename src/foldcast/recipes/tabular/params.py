"""Default parameters, by the size of the table."""

from typing import Any

from foldcast.job import Params


def default_params(model: str, rows: int, features: int, classes: int) -> Params:
    return Params(rounds=200, learning_rate=0.05, depth=5, column_share=0.3, bins=64)


def default_native(model: str) -> dict[str, Any]:
    return {}
