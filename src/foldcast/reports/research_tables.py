"""The bench's tables of text, aligned and coloured for pages and artifacts."""

import re

from foldcast.reports.tables import Cell, Table, Tone
from foldcast.research.tables import Rows

TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "noise": "plain", "same": "plain"}
_FIGURE = re.compile(r"[-+]?\d")


def as_table(rows: Rows) -> Table:
    """The first column holds names, which stay as they are. No rows give an empty table."""
    header, *body = rows or [[]]
    cells = ([name, *(_cell(text) for text in rest)] for name, *rest in body)
    return Table.of(header, cells)


def _cell(text: str) -> Cell:
    return Cell(text, numeric=bool(_FIGURE.match(text)), tone=TONES.get(text))
