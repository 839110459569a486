"""Keeps logs short: the terminal shows what flows say, and the UI shows no traceback for a user's fault."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import prefect.main
from prefect.settings import get_current_settings

from foldcast.errors import FoldcastError

_PREFECT = Path(prefect.main.__file__).parent


@contextmanager
def short_logs(prefix: str = "") -> Iterator[None]:
    """PREFECT_LOGGING_LEVEL=DEBUG leaves Prefect's logging alone, and WARNING hides progress."""
    level = logging.getLevelNamesMapping()[get_current_settings().logging.level]
    with ExitStack() as undo:
        if level > logging.DEBUG:
            terminal = _Terminal(prefix, level)
            _set_level(logging.getLogger("prefect"), max(level, logging.WARNING), undo)
            # These warn whenever a flush finds something left to send.
            for name in ("EventsWorker", "APILogWorker"):
                _set_level(logging.getLogger(name), logging.ERROR, undo)
            for logger in map(logging.getLogger, ["prefect.flow_runs", "prefect.task_runs"]):
                _set_level(logger, logging.INFO, undo)
                undo.callback(setattr, logger, "propagate", logger.propagate)
                logger.propagate = False
                logger.addFilter(_worth_keeping)
                undo.callback(logger.removeFilter, _worth_keeping)
                if not any(isinstance(handler, _Terminal) for handler in logger.handlers):
                    logger.addHandler(terminal)
                    undo.callback(logger.removeHandler, terminal)
        yield


class _Terminal(logging.Handler):
    def __init__(self, prefix: str, level: int) -> None:
        super().__init__(level)
        self.prefix = prefix

    def emit(self, record: logging.LogRecord) -> None:
        if not _from_prefect(record):
            try:
                sys.stderr.write(f"{self.prefix}{record.getMessage()}\n")
                sys.stderr.flush()
            except Exception:
                self.handleError(record)


def _set_level(logger: logging.Logger, level: int, undo: ExitStack) -> None:
    undo.callback(logger.setLevel, logger.level)
    logger.setLevel(level)


def _from_prefect(record: logging.LogRecord) -> bool:
    return Path(record.pathname).is_relative_to(_PREFECT)


def _worth_keeping(record: logging.LogRecord) -> bool:
    if not _from_prefect(record):
        return True
    if record.exc_info and isinstance(record.exc_info[1], FoldcastError):
        # The line that gives the final state repeats the message.
        return False
    return not (record.name == "prefect.task_runs" and "Finished in state Completed" in record.getMessage())
