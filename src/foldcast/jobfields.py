"""The kinds of value in a job file, each with the message for a wrong one."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator

from foldcast.recipes import RECIPES

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _duration(value: Any) -> Any:
    if isinstance(value, str) and value[:-1].strip().isdigit() and value[-1] in _SECONDS:
        return timedelta(seconds=int(value[:-1]) * _SECONDS[value[-1]])
    if isinstance(value, timedelta) or str(value).startswith("P"):
        return value
    raise ValueError("write a duration with its unit, such as 90s, 15m, 6h, 30d or 2w")


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ValueError(f"{name!r} is not a time zone; use a name such as UTC or Europe/London") from None
    return name


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    try:
        CronSim(text, datetime(2000, 1, 1))
    except CronSimError as error:
        raise ValueError(f"{text!r} is not a cron schedule ({error}); 02:00 daily is '0 2 * * *'") from None
    return text


def _name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError(
            f"{name!r} must name a folder: use up to 64 letters, digits, dots, dashes and underscores"
        )
    return name


def _moment(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Midnight, written out, is a moment, and not the whole day that pydantic would take it for."""
    try:
        return datetime.fromisoformat(value) if isinstance(value, str) and ":" in value else convert(value)
    except ValueError:
        raise ValueError(
            f"{value!r} is not a date such as 2024-06-30, a time such as 2024-06-30T12:00, or a day's number"
        ) from None


def _recipe(name: str) -> str:
    if name not in RECIPES:
        raise ValueError(f"{name!r} is not a recipe; choose from {', '.join(RECIPES)}")
    return name


def one_or_more(item: Any) -> BeforeValidator:
    return BeforeValidator(_listed, json_schema_input_type=item | list[item])


Names = Annotated[list[str], one_or_more(str)]
Duration = Annotated[
    timedelta, Field(gt=timedelta(0)), BeforeValidator(_duration, json_schema_input_type=str)
]
Zone = Annotated[str, AfterValidator(_zone)]
Cron = Annotated[str, AfterValidator(_cron)]
Share = Annotated[float, Field(gt=0, le=1)]
JobName = Annotated[str, AfterValidator(_name)]
RecipeName = Annotated[str, AfterValidator(_recipe)]
Moment = Annotated[int | date | datetime | None, WrapValidator(_moment)]
