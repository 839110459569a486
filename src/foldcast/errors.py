"""Faults that a user can mend. Each message names the file, the cause and the remedy."""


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
