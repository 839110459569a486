"""Content hashes, by which work is recognised as already done."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from foldcast.files import to_json


def fingerprint(*parts: Any) -> str:
    """A hash of arrays and of anything that has a JSON form."""
    digest = xxhash.xxh3_128()
    for part in parts:
        data = np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else to_json(part).encode()
        digest.update(xxhash.xxh3_128_digest(data))
    return digest.hexdigest()


@cache
def code_fingerprint(*patterns: str) -> str:
    """A hash of those of foldcast's own source files that match."""
    root = Path(__file__).parent
    files = sorted(path for pattern in patterns for path in root.glob(pattern))
    return fingerprint(*(path.read_text(encoding="utf-8") for path in files))
