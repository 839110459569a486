"""Keeps a job's store bounded. It never touches the champion, its predecessor or the ledger."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from foldcast.files import PARTIAL, read_json, remove
from foldcast.store import Store

KEPT_REPORTS = 30
KEPT_HISTORY = 500
KEPT_FIT_BYTES = 500_000_000
_DAY = 86_400


def prune_versions(store: Store, keep: int) -> list[str]:
    """The caller holds the retrain lock. Returns the names removed."""
    with store.lock("champion"):
        reign = store.reign()
        protected = {reign.champion, *reign.predecessors[-1:]}
        removed = [name for name in store.version_names()[:-keep] if name not in protected]
        for name in removed:
            # Renamed first, so that a kill cannot leave half a version under its name.
            folder = store.folder / "versions" / name
            folder.rename(folder.with_name(f"{PARTIAL}{name}"))
    for leftover in store.folder.glob(f"versions/{PARTIAL}*"):
        remove(leftover)
    return removed


def prune_fits(store: Store, in_use: Iterable[Path] = ()) -> None:
    """Drop the fits used longest ago, past a size. Skipped while another run may be using them."""
    if len(list(store.folder.glob("work/*"))) > 1:
        return
    in_use, size = set(in_use), 0
    for folder in sorted(store.fit_cache.glob("*"), key=lambda path: path.stat().st_mtime, reverse=True):
        if folder not in in_use:
            size += sum(file.stat().st_size for file in folder.iterdir())
            old = folder.stat().st_mtime < time.time() - 7 * _DAY
            if size > KEPT_FIT_BYTES or old or folder.name.startswith(PARTIAL):
                remove(folder)


def prune_records(store: Store) -> None:
    """Keep the newest reports of each kind, history and dated predictions, and all about kept versions."""
    with store.lock("records"):
        versions, wanted = set(store.version_names()), set()
        entries = sorted(store.folder.glob("history/2*.json"))
        for path in (path for path in entries if path.stem.endswith("retrain")):
            entry = read_json(path)
            if entry.get("version") in versions:
                wanted |= {
                    path.name,
                    entry["report"],
                    entry["validation"],
                    entry["validation"].rpartition("-")[0],
                }
        kinds = defaultdict(list)
        for report in sorted(store.reports.glob("2*.html")):
            kinds[report.stem.rpartition("-")[2]].append(report)
        aged = [
            *(path for own in kinds.values() for path in own[:-KEPT_REPORTS]),
            *sorted(store.validations.glob("2*"))[:-KEPT_REPORTS],
            *entries[:-KEPT_HISTORY],
            *sorted(store.folder.glob("predictions/2*.parquet"))[:-KEPT_HISTORY],
        ]
        for path in aged:
            if path.name not in wanted:
                remove(path)
        for path in (*store.folder.glob(f"{PARTIAL}*"), *store.folder.glob(f"[!w]*/{PARTIAL}*")):
            with suppress(FileNotFoundError):  # another run has just finished writing it
                if path.stat().st_mtime < time.time() - _DAY:
                    remove(path)
