"""Looks at a user's data, and writes a first job file for it."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from foldcast.errors import DataError, FoldcastError, JobError
from foldcast.job import Job
from foldcast.jobfile import checked, load_job
from foldcast.reading import BOOKKEEPING, UNREADABLE, Layout, peek, read_table
from foldcast.reading.formats import is_data, stem
from foldcast.reading.sources import find
from foldcast.recipes import RECIPES, recipe_class, recipe_for

_PATH_KEYS = ("data", "assets", "labels")
_ANY_TABLE = Layout((), others="auto")
_SCHEDULE = """\
# schedule:               # for `foldcast serve`, in UTC
#   retrain: "0 2 * * *"
"""


@dataclass(frozen=True)
class Started:
    path: Path
    job: Job
    understood: tuple[str, ...]
    """Sentences on what the data was taken for."""
    fault: str | None = None
    """Why the data cannot be read until the job file is edited."""


def init(
    data: Sequence[str],
    out: Path,
    recipe: str | None = None,
    target: str | None = None,
    name: str | None = None,
    reading: Mapping[str, Any] | None = None,
) -> Started:
    """Write a job file for `data` at `out`, which must not exist, and read the data as that job will."""
    out = out.expanduser().absolute()
    if out.exists():
        raise JobError(
            f"{out}: already exists, and was left as it is. Remove it, or name another with --out."
        )
    sources = [source if "://" in source else str(Path(source).expanduser().resolve()) for source in data]
    settings: dict[str, Any] = {"name": name or _name(sources[0]), "recipe": recipe or next(iter(RECIPES))}
    settings |= {"data": sources} | ({"reading": dict(reading)} if reading else {})
    job = checked(Job, settings, "foldcast init")
    sources = _training_files(sources, job)
    recipe, suggested = _guess(sources[0], job, recipe, target)
    settings |= {"recipe": recipe, "data": sources if len(sources) > 1 else sources[0]} | suggested
    if target:
        settings["target"] = target
        if target in settings.get("categorical", ()):
            settings["categorical"] = [column for column in settings["categorical"] if column != target]
    recipe_for(checked(Job, settings, "foldcast init"))
    _write(out, _job_text(settings, out.parent.resolve()))
    job = load_job(out)
    chosen = [f"Recipe: {recipe}.", *(f"{key}: {_shown(settings[key])}" for key in ("data", *suggested))]
    try:
        return Started(out, job, (*chosen, *_described(job)))
    except FoldcastError as error:
        return Started(out, job, tuple(chosen), str(error))


def _name(source: str) -> str:
    """The file's or folder's name, or its parent's where that says no more than `train` does."""
    for part in reversed(re.split(r"[/\\]", source.partition("?")[0])):
        name = re.sub(r"[^\w.]+", "-", stem(part)).strip("-.")[:64].lower()
        if name and "*" not in part and not re.fullmatch(r"data|bars|train(ing)?([-_]\w+)?", name):
            return name
    return "forecast"


def _training_files(sources: list[str], job: Job) -> list[str]:
    """A competition's folder mixes training files with test files, labels and examples."""
    folder = Path(sources[0])
    if len(sources) > 1 or not folder.is_dir():
        return sources
    entries = [entry for entry in folder.iterdir() if is_data(entry.name) or entry.is_dir()]
    training = [entry for entry in entries if re.search(r"(?<![A-Za-z])[Tt]rain", entry.name)]
    if len(training) in (0, len(entries)) and len({_columns(str(entry), job) for entry in training[:10]}) < 2:
        return sources
    training.sort(key=lambda entry: (-entry.stat().st_size, entry.name))
    widest = max((_columns(str(entry), job) for entry in training), key=len)
    return [str(entry) for entry in training if _columns(str(entry), job) == widest]


def _columns(source: str, job: Job) -> frozenset[str]:
    return frozenset(peek(source, _ANY_TABLE, job, rows=1).columns)


def _guess(source: str, job: Job, recipe: str | None, target: str | None) -> tuple[str, dict[str, Any]]:
    """The first recipe in the register that takes the data for its own, and its settings."""
    suited = [name for name in RECIPES if not target or "target" in recipe_class(name).uses]
    sample = pd.DataFrame()
    for name in [recipe] if recipe else suited:
        sample = peek(_largest(source, job), _layout(name, job), job)
        suggested = recipe_class(name).suggest(sample, Path(source))
        if suggested is not None or recipe:
            return name, suggested or {}
    raise DataError(
        f"{source}: no recipe recognises the columns {', '.join(map(repr, sample.columns[:20]))}. "
        f"Choose one with --recipe ({', '.join(RECIPES)})."
    )


def _largest(source: str, job: Job) -> str:
    """A folder's first file may be a small side file, such as asset weights."""
    if "://" in source:
        return source
    return max((file.path for file in find([source], job)), key=lambda path: Path(path).stat().st_size)


def _layout(recipe: str, job: Job) -> Layout:
    """A recipe that needs more settings before it has a layout has no header-less layouts to offer."""
    try:
        return recipe_for(job.model_copy(update={"recipe": recipe})).layout
    except JobError:
        return _ANY_TABLE


def _job_text(settings: Mapping[str, Any], folder: Path) -> str:
    content = CommentedMap()
    for key, field in Job.model_fields.items():
        if key in settings:
            content[key] = _relative(settings[key], folder) if key in _PATH_KEYS else settings[key]
            if isinstance(content[key], str):
                content.yaml_add_eol_comment(field.description, key, column=26)
            else:
                content.yaml_set_comment_before_after_key(key, before=field.description)
    writer = YAML()
    writer.width = 4096
    text = io.StringIO()
    writer.dump(content, text)
    return (
        f"# Paths are relative to this file. Every other setting has a default.\n{text.getvalue()}{_SCHEDULE}"
    )


def _relative(path: str | list[str], folder: Path) -> str | list[str]:
    if isinstance(path, list):
        return [str(_relative(item, folder)) for item in path]
    inside = "://" not in str(path) and Path(path).is_relative_to(folder)
    return Path(path).relative_to(folder).as_posix() if inside else str(path)


def _write(out: Path, text: str) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise JobError(
            f"{out}: cannot be written ({error.strerror}). Choose another place with --out."
        ) from None


def _described(job: Job) -> list[str]:
    recipe = recipe_for(job)
    table = read_table(job.data, recipe.layout, job)
    frame = table.frame
    lines = [f"Rows: {table.rows_read:,}", f"Columns: {_shown(list(frame.columns.drop(BOOKKEEPING)))}"]
    if recipe.time_column is not None and recipe.time_column in frame:
        times = frame[recipe.time_column]
        lines.append(f"Times: {times.min()} to {times.max()} UTC")
    if recipe.series_column is not None and recipe.series_column in frame:
        lines.append(f"{recipe.series_column}: {_shown(list(frame[recipe.series_column].cat.categories))}")
    if len(faults := frame[UNREADABLE].dropna()):
        lines.append(f"Rows that cannot be read: {len(faults):,}, such as one where {faults.iloc[0]}.")
    return [*lines, *table.notes]


def _shown(value: Any, most: int = 15) -> str:
    if not isinstance(value, list):
        return str(value)
    return ", ".join(map(str, value[:most])) + (
        f" and {len(value) - most:,} more" if len(value) > most else ""
    )
