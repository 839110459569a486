"""A job's folder under FOLDCAST_HOME: its versions, its champion and its history. Imports nothing heavy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from foldcast.environment import home
from foldcast.errors import StoreError
from foldcast.files import checksum, lock, read_json, remove, write_json

FORMAT = 1


@dataclass(frozen=True)
class Version:
    """An immutable model version."""

    folder: Path
    manifest: dict[str, Any]

    @property
    def name(self) -> str:
        return self.folder.name

    def file(self, name: str) -> Path:
        """The path of one of its files, once its checksum has been verified."""
        path = self.folder / name
        if not path.is_file() or checksum(path) != self.manifest["checksums"][name]:
            raise StoreError(
                f"{path} is damaged: it is missing or does not match its checksum. "
                "Restore it from a backup, run `foldcast rollback`, or retrain."
            )
        return path

    def verify(self) -> None:
        for name in self.manifest["checksums"]:
            self.file(name)


@dataclass(frozen=True)
class Reign:
    """Which version serves."""

    champion: str | None = None
    predecessors: list[str] = field(default_factory=list)
    """Earlier champions, oldest first."""
    held: bool = False
    """After a rollback: no retrain replaces the champion until the user lifts it."""


@dataclass(frozen=True)
class Store:
    name: str
    root: Path = field(default_factory=home)

    @property
    def folder(self) -> Path:
        return self.root / "jobs" / self.name

    @property
    def reports(self) -> Path:
        return self.folder / "reports"

    @property
    def validations(self) -> Path:
        return self.folder / "validations"

    @property
    def downloads(self) -> Path:
        return self.folder / "downloads"

    @property
    def read_cache(self) -> Path:
        return self.folder / "cache" / "read"

    @property
    def fit_cache(self) -> Path:
        return self.folder / "cache" / "fits"

    def lock(self, purpose: str) -> FileLock:
        return lock(self.folder / "locks" / f"{purpose}.lock")

    def check_format(self, create: bool = False) -> None:
        marker = self.folder / "format.json"
        if marker.exists():
            _refuse_newer(marker, _read(marker))
        elif create:
            write_json(marker, {"format": FORMAT})

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """Scratch space for one run, named for it. What killed runs left behind is cleared first."""
        self.check_format(create=True)
        with self.lock("work"):
            folder = self.folder / "work" / f"{now():%Y%m%d-%H%M%S-%f}"
            for other in folder.parent.glob("*"):
                try:
                    with lock(other / "alive.lock").acquire(timeout=0):
                        remove(other)
                except Timeout, FileNotFoundError:
                    continue
            alive = lock(folder / "alive.lock")
            alive.acquire()
        try:
            yield folder
        finally:
            with self.lock("work"):
                alive.release()
                remove(folder)

    def version_names(self) -> list[str]:
        """Oldest first."""
        names = (path.name for path in self.folder.glob("versions/v*"))
        return sorted((name for name in names if re.fullmatch(r"v\d+", name)), key=lambda name: int(name[1:]))

    def next_version_folder(self) -> Path:
        """Hold the retrain lock until it is written."""
        names = self.version_names()
        return self.folder / "versions" / f"v{int(names[-1][1:]) + 1 if names else 1}"

    def version(self, name: str) -> Version:
        self.check_format()
        name, names = f"v{str(name).removeprefix('v')}", self.version_names()
        if name not in names:
            choice = f"Choose from {', '.join(names)}." if names else "Run `foldcast retrain` first."
            raise StoreError(f"{self.folder}: there is no version {name}. {choice}")
        folder = self.folder / "versions" / name
        manifest = _read(folder / "manifest.json")
        _refuse_newer(folder / "manifest.json", manifest)
        return Version(folder, manifest)

    def reign(self) -> Reign:
        self.check_format()
        path = self.folder / "champion.json"
        return Reign(**_read(path)) if path.exists() else Reign()

    def set_reign(self, reign: Reign) -> None:
        """Hold the champion lock from reading the reign until here."""
        write_json(self.folder / "champion.json", asdict(reign))

    def champion(self) -> Version:
        name = self.reign().champion
        if name is None:
            raise StoreError(
                f"{self.folder}: job {self.name} has no model yet. Run `foldcast retrain` first."
            )
        return self.version(name)

    def recall(self, note: str) -> Any:
        """What `remember` last stored under this name, or None."""
        path = self.folder / "notes" / f"{note}.json"
        return _read(path) if path.exists() else None

    def remember(self, note: str, value: Any) -> None:
        write_json(self.folder / "notes" / f"{note}.json", value)

    def record(self, kind: str, outcome: str, text: str, **facts: Any) -> None:
        """Add an entry to the job's history. Known facts: version, score, and report (a file name)."""
        time = now()
        entry = {"time": time, "kind": kind, "outcome": outcome, "text": text, **facts}
        write_json(self.folder / "history" / f"{time:%Y%m%d-%H%M%S-%f}-{kind}.json", entry)

    def history(self, most: int | None = None) -> list[dict[str, Any]]:
        """Newest first."""
        return [_read(path) for path in sorted(self.folder.glob("history/2*.json"), reverse=True)[:most]]


def now() -> datetime:
    return datetime.now(UTC)


def _read(path: Path) -> Any:
    try:
        return read_json(path)
    except (FileNotFoundError, ValueError) as error:
        raise StoreError(f"{path} is damaged ({error}). Restore it from a backup, or remove it.") from None


def _refuse_newer(path: Path, content: dict[str, Any]) -> None:
    if content["format"] > FORMAT:
        raise StoreError(
            f"{path} is in format {content['format']}, and this foldcast reads formats up to {FORMAT}. "
            "Upgrade foldcast."
        )
