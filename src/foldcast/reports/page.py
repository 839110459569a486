"""Fills the templates."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from foldcast.files import write_text
from foldcast.reports import tables
from foldcast.store import now

SIMULATED = "Simulated data: these figures say nothing about any real market."

_TEMPLATES = Environment(
    loader=PackageLoader("foldcast.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {name: getattr(tables, name) for name in ("cell", "number", "moment", "capital")}


@dataclass(frozen=True)
class Headline:
    """The verdict that a report, and its artifact, opens with."""

    tone: tables.Tone
    title: str
    sentences: list[str]


def write_page(path: Path, template: str, job: str, simulated: bool, **values: Any) -> Path:
    """Write a template that extends base.html, for the job of that name."""
    page = _TEMPLATES.get_template(template).render(
        job=job, simulated=SIMULATED if simulated else None, written=now().isoformat(), **values
    )
    # A file's name may hold bytes that are not text.
    return write_text(path, page.encode(errors="replace").decode())
