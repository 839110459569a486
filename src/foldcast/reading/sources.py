"""Finds the files that a job names, here or behind a URL, and notices when one changes under us."""

import glob
import os
import tempfile
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from foldcast.errors import DataError, PassingError
from foldcast.job import Job, without_secrets
from foldcast.reading.formats import is_data

_VERSION_KEYS = ("ETag", "etag", "LastModified", "last_modified", "updated", "mtime", "created")
_SETTLE_SECONDS = 0.1


@dataclass(frozen=True)
class Source:
    name: str
    """For messages. A URL's password and query are left out."""
    path: str
    remote: Any = None
    """The fsspec file system, for a URL."""

    def stamp(self) -> str | None:
        """Changes whenever the file does. None where a server gives nothing to tell by."""
        with _explained(self.name):
            if self.remote is None:
                status = Path(self.path).stat()
                return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
            self.remote.invalidate_cache()
            info = self.remote.info(self.path)
        versions = [info[key] for key in _VERSION_KEYS if info.get(key)]
        return f"{info.get('size')}:{versions}" if versions else None

    @contextmanager
    def steady(self, stamp: str | None) -> Iterator[Path]:
        """Yield the file on a local disk, then raise `PassingError` if it no longer has `stamp`."""
        try:
            with _explained(self.name), self._local() as path:
                yield path
        except DataError:
            # A file that is still being written looks damaged, so give its writer time to show itself.
            time.sleep(_SETTLE_SECONDS)
            self._check(stamp)
            raise
        self._check(stamp)

    def _check(self, stamp: str | None) -> None:
        if self.stamp() != stamp:
            raise PassingError(
                f"{self.name}: the file changed while it was being read. Run again; a writer avoids "
                "this by writing under a hidden name and renaming."
            )

    @contextmanager
    def _local(self) -> Iterator[Path]:
        if self.remote is None:
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory(prefix="foldcast-") as folder:
            copy = Path(folder) / "download"
            with _explained(self.name, Exception):
                self.remote.get_file(self.path, str(copy))
            yield copy


def find(patterns: Sequence[str], job: Job) -> list[Source]:
    """Files in the order given, and within a folder or a glob in the order of their names."""
    side_files = {job.assets, job.labels, job.publish} - set(patterns)
    found: dict[str, Source] = {}
    for pattern in patterns:
        matches = _remote(pattern) if "://" in pattern else _local(pattern, side_files)
        matches = [source for source in matches if source.name not in side_files or len(matches) == 1]
        if not matches:
            raise DataError(
                f"{without_secrets(pattern)}: no data files there. Check the path "
                "(in a job file it is relative to "
                "that file); a folder is searched for CSV, TSV, Parquet, Feather, JSON and xlsx files."
            )
        found |= {source.name + source.path: source for source in matches}
    if not found:
        raise DataError(f"{job.source}: no files to read. Name some under `data`.")
    return list(found.values())


def _local(pattern: str, passed_over: Container[str | None]) -> list[Source]:
    path = Path(pattern).expanduser().absolute()
    with _explained(pattern):
        if path.is_file():
            return [Source(str(path), str(path))]
        matches = [path] if path.is_dir() else _globbed(path)
        found = (_folder(match, passed_over) if match.is_dir() else [match] for match in matches)
        files = [file for own in found for file in own if str(file.parent) not in passed_over]
    return [Source(file, file) for file in sorted({str(file) for file in files if is_data(file.name)})]


def _globbed(pattern: Path) -> list[Path]:
    # Folders that exist are taken literally, so that brackets in their names are not a pattern.
    root = next(folder for folder in pattern.parents if folder.is_dir())
    matches = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return [root / match for match in matches]


def _folder(folder: Path, passed_over: Container[str | None]) -> list[Path]:
    """Its own data files; if it has none, those of its subfolders, as in a partitioned data set."""
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if entry.path not in passed_over]
    files = [Path(entry.path) for entry in entries if entry.is_file() and is_data(entry.name)]
    inner = [entry for entry in entries if entry.is_dir(follow_symlinks=False) and entry.name[0] not in "._"]
    return files or [file for entry in inner for file in _folder(Path(entry.path), passed_over)]


def _remote(url: str) -> list[Source]:
    import fsspec

    try:
        system, path = fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise DataError(
            f"{without_secrets(url)}: cannot open this kind of URL ({error}). Install its fsspec package; "
            "for s3:// that is the extra foldcast[s3]."
        ) from None
    with _explained(without_secrets(url), Exception):
        system.invalidate_cache()
        if "*" in without_secrets(url):
            paths = system.glob(path)
        elif is_data(PurePosixPath(without_secrets(url)).name) and not system.isdir(path):
            return [Source(without_secrets(url), path, system)]
        else:
            paths = system.find(path, maxdepth=1)
            paths = paths if any(is_data(PurePosixPath(path).name) for path in paths) else system.find(path)
    named = [Source(without_secrets(system.unstrip_protocol(path)), path, system) for path in sorted(paths)]
    return [source for source in named if is_data(PurePosixPath(source.name).name)]


@contextmanager
def _explained(name: str, faults: type[Exception] = OSError) -> Iterator[None]:
    """Each remote file system raises its own exceptions, so calls to one pass `Exception`."""
    try:
        yield
    except faults as error:
        cause = error.__cause__ or error
        status = getattr(cause, "status", None)
        if isinstance(error, PermissionError) or status in (401, 403):
            raise DataError(
                f"{name}: reading it is not permitted. Check permissions and credentials."
            ) from None
        if isinstance(error, FileNotFoundError) and "://" in name and (cause is error or status == 404):
            raise DataError(f"{name}: there is no such file. Check the URL.") from None
        reason = f"status {status}" if status else getattr(cause, "strerror", None) or type(cause).__name__
        raise PassingError(f"{name}: could not be read ({reason}). Check the disk or the network.") from None
