"""Where a job stands: its versions, its champion and its latest runs. Imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldcast.store import Store


@dataclass(frozen=True)
class VersionStanding:
    version: str
    created: str
    data_until: str | None
    metric: str
    score: float | None
    interval: tuple[float | None, float | None]
    remark: str
    """leaky, no evidence of skill, or nothing."""


@dataclass(frozen=True)
class Standing:
    job: str
    champion: str | None
    held: bool
    versions: list[VersionStanding]
    """Oldest first."""
    recent: list[dict[str, Any]]
    """The newest history entry of each kind."""
    reports: Path | None


def standing(store: Store) -> Standing:
    reign, index = store.reign(), store.reports / "index.html"
    entries = [*store.history(50), *filter(None, [store.recall("predicted")])]
    newest = {entry["kind"]: entry for entry in sorted(entries, key=lambda entry: entry["time"])}
    versions = [_version(store.version(name).manifest) for name in store.version_names()]
    recent = sorted(newest.values(), key=lambda entry: entry["time"])
    return Standing(
        store.name, reign.champion, reign.held, versions, recent, index if index.exists() else None
    )


def _version(manifest: dict[str, Any]) -> VersionStanding:
    score, skilled = manifest["score"], (manifest["skill"]["low"] or 0) > 0
    return VersionStanding(
        version=manifest["version"],
        created=manifest["created"],
        data_until=manifest["data"]["last"],
        metric=manifest["title"],
        score=score["value"],
        interval=(score["low"], score["high"]),
        remark="leaky" if manifest["leaky"] else "" if skilled else "no evidence of skill",
    )
