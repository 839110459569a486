"""The addresses of reports on the report server."""

from pathlib import Path
from urllib.parse import quote

from foldcast.environment import home
from foldcast.server.state import last_port, origin


def reports_url(port: int) -> str:
    return f"{origin(port)}/reports/"


def report_url(path: Path) -> str | None:
    """Where `foldcast serve` shows a report, now or when it next starts. None for any other file."""
    name = report_name(path)
    return name and reports_url(last_port()) + quote(name)


def report_name(path: Path) -> str | None:
    """JOB/PAGE for an HTML file in a job's reports folder. None for any other file."""
    jobs, path = (home() / "jobs").resolve(), path.resolve()
    if path.suffix != ".html" or not path.is_relative_to(jobs):
        return None
    match path.relative_to(jobs).parts:
        case (job, "reports", *page) if page:
            return "/".join([job, *page])
    return None
