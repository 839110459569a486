"""Loads a job file, and explains what is wrong with one."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from foldcast.errors import JobError
from foldcast.job import Job

JobLike = Job | str | os.PathLike[str]


def load_job(source: JobLike) -> Job:
    """Read and check a job file. A `Job` is returned as it is."""
    if isinstance(source, Job):
        return source
    path = Path(source).expanduser().absolute()
    try:
        content = YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise JobError(
            f"{path}: cannot read the job file ({error.strerror}). Check the path, "
            "or write one with `foldcast init DATA`."
        ) from None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise JobError(
            f"{where}: not valid YAML ({cause}). Save it as UTF-8, indent with spaces, "
            "give each key once, and quote values that hold * or :."
        ) from None
    if not isinstance(content, dict):
        raise JobError(f"{path}: a job file holds keys and values. It needs name, recipe and data.")
    settings = {key: value for key, value in content.items() if value is not None}
    return _anchored(checked(Job, settings | {"file": path}, str(path)), path.parent)


def override(job: Job, changes: Mapping[str, Any]) -> Job:
    """A copy of the job with nested `changes` laid over it, checked like a job file."""
    settings = _merged(job.model_dump(by_alias=True), changes) | {"file": job.file}
    changed = checked(Job, settings, job.source)
    return _anchored(changed, job.file.parent) if job.file else changed


def with_data(job: Job, data: str) -> Job:
    """The job, reading other files. A relative path starts at the working directory."""
    return job.model_copy(update={"data": [_absolute(data, Path.cwd())], "exchange": None})


def checked[Model: BaseModel](
    model: type[Model], settings: Mapping[str, Any], source: str, section: str = ""
) -> Model:
    """Validate settings, raising a `JobError` with one line for each fault."""
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        faults = [_explain(model, fault, section) for fault in error.errors()]
        raise JobError("\n".join(f"{source}: {fault}" for fault in faults)) from None


def _explain(model: type[BaseModel], fault: Any, section: str) -> str:
    key = ".".join(str(part) for part in (section, *fault["loc"]) if part != "")
    if fault["type"] == "extra_forbidden":
        valid = _keys_at(model, fault["loc"][:-1])
        nearest = difflib.get_close_matches(str(fault["loc"][-1]).lower(), valid, n=1, cutoff=0)
        return f"unknown key {key!r}. " + (f"Did you mean {nearest[0]!r}?" if nearest else "Remove it.")
    if fault["type"] == "missing":
        return f"{key!r} is missing. Add it."
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}.".removeprefix(": ")
    if fault["type"] == "model_type":
        return f"{key} should hold keys ({', '.join(_keys_at(model, fault['loc']))}), not {fault['input']!r}."
    return f"{key}: {fault['msg']}, not {fault['input']!r}."


def _keys_at(model: type[BaseModel], location: tuple[str | int, ...]) -> list[str]:
    for part in location:
        if isinstance(part, str):
            hint = model.model_fields[part].annotation
            model = next(m for m in (*get_args(hint), hint) if hasattr(m, "model_fields"))  # type: ignore[assignment]
    return [field.alias or name for name, field in model.model_fields.items() if not field.exclude]


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if nested else value
    return merged


def _anchored(job: Job, folder: Path) -> Job:
    given = {key: getattr(job, key) for key in ("assets", "labels", "publish")}
    paths = {key: _absolute(path, folder) for key, path in given.items() if path}
    data = [_absolute(path, folder) for path in job.data]
    if paths.get("publish") in data:
        raise JobError(
            f"{job.source}: publish is the data folder, so forecasts would be read as data. Choose another."
        )
    return job.model_copy(update=paths | {"data": data})


def _absolute(path: str, folder: Path) -> str:
    return path if "://" in path else os.path.normpath(folder / Path(path).expanduser())
