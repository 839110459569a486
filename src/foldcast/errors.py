"""Faults that a user can mend. Each message names the file, the cause and the remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from foldcast.environment import home


class FoldcastError(Exception):
    """The run cannot go on. The command line prints the message without a traceback."""

    exit_code = 1


class JobError(FoldcastError):
    """The job file, or the way a command was called, is wrong."""

    exit_code = 2


class DataError(FoldcastError):
    """The data cannot be used as it is. Trying again would not help."""


class PassingError(FoldcastError):
    """A read failed for a reason that may pass, such as a file being written or a dropped connection."""


class StoreError(FoldcastError):
    """The job's store lacks what was asked for, or holds it damaged."""


@contextmanager
def as_foldcast_error() -> Iterator[None]:
    """Report a full disk, a denied folder or a lack of memory as a fault that the user can mend."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        remedy = (
            "Free some space"
            if error.errno == errno.ENOSPC
            else "Check the path, its permissions and the disk"
        )
        where = error.filename2 or error.filename or home()
        raise FoldcastError(f"{where}: {error.strerror or error}. {remedy}, then run it again.") from error
    except MemoryError as error:
        raise FoldcastError("Out of memory. Use less history, or set the job's cores lower.") from error
