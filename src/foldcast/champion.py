"""Changes which version serves. Each change is one atomic write, made under a lock. Imports nothing heavy."""

from dataclasses import replace

from foldcast.errors import StoreError
from foldcast.store import Reign, Store

_REMEMBERED = 20


def crown(store: Store, name: str) -> None:
    """Make a version the champion. The caller holds the champion lock."""
    reign = store.reign()
    earlier = [other for other in (*reign.predecessors, reign.champion) if other and other != name]
    store.set_reign(Reign(name, earlier[-_REMEMBERED:]))


def promote(store: Store, name: str | None = None) -> str:
    """Serve a version, by default the newest, and lift any hold. Returns what happened."""
    with store.lock("champion"):
        version = store.version(name or (store.version_names() or ["1"])[-1])
        version.verify()
        crown(store, version.name)
    return _recorded(store, "promote", version.name, f"{version.name} is the champion.")


def rollback(store: Store, name: str | None = None) -> str:
    """Serve an earlier version, by default the previous champion, until the hold is lifted."""
    with store.lock("champion"):
        reign = store.reign()
        earlier = [other for other in reign.predecessors if other in store.version_names()]
        if not name and not earlier:
            raise StoreError(
                f"{store.folder}: there is no earlier champion to go back to. "
                "`foldcast status` lists the versions that you can name."
            )
        version = store.version(name or earlier[-1])
        version.verify()
        before = earlier[: earlier.index(version.name)] if version.name in earlier else earlier
        store.set_reign(Reign(version.name, before, held=True))
    text = f"{version.name} is the champion again. No retrain replaces it until you lift the hold or promote."
    return _recorded(store, "rollback", version.name, text)


def lift(store: Store) -> str:
    """Keep the champion, and let retrains replace it again."""
    with store.lock("champion"):
        name = store.champion().name
        store.set_reign(replace(store.reign(), held=False))
    return _recorded(
        store, "rollback", name, f"The hold is lifted. {name} serves until a retrain replaces it."
    )


def _recorded(store: Store, kind: str, name: str, text: str) -> str:
    store.record(kind, "done", text, version=name)
    return text
