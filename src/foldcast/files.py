"""Writes that a crash cannot leave half done, and locks that a crash cannot leave behind."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

PARTIAL = ".partial-"


@contextmanager
def atomic(path: Path, durable: bool = True, keep_existing: bool = False) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to fill, as a file or a folder, and rename it on success.

    `durable` also flushes it to the disk first, which scratch files can do without. A file is replaced;
    a folder never is, and `keep_existing` says that another writer's folder will do as well.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        if durable:
            for written in [partial, *partial.rglob("*")]:
                if written.is_file():
                    with written.open("rb+") as handle:
                        os.fsync(handle.fileno())
        try:
            partial.replace(path)
        except OSError:
            if not (keep_existing and path.is_dir()):
                raise
    finally:
        remove(partial)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> Path:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")
    return path


def write_json(path: Path, value: Any) -> Path:
    return write_text(path, to_json(value, indent=1) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON from models, dataclasses, dates, paths and NumPy values. NaN and inf become null."""
    import pydantic_core

    def plain(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else str(other)

    return pydantic_core.to_json(value, indent=indent, inf_nan_mode="null", fallback=plain).decode()


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def lock(path: Path) -> FileLock:
    """An operating-system lock, which ends with its process."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path)
