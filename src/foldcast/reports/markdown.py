"""Markdown for Prefect's artifacts, in which users' text stays text."""

import re

from foldcast.reports.page import Headline
from foldcast.reports.plots import Plot
from foldcast.reports.tables import Table

_MOST_ROWS = 60
# An underscore inside a word is inert.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=](?![\d.])")
_INSIDE_ADDRESS = re.compile(r"(?=://|@)|(?<=www)(?=\.)", re.IGNORECASE)


def text(words: str) -> str:
    """On one line, with whatever could be read as markup written as a character reference."""
    line = " ".join(words.encode(errors="replace").decode().split())
    # The UI turns addresses into links after it has decoded references. An invisible character stops that.
    line = _INSIDE_ADDRESS.sub("\N{WORD JOINER}", line)
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", line)


def verdict(headline: Headline) -> str:
    return f"## {text(headline.title)}\n\n{text(' '.join(headline.sentences))}"


def table(content: Table, title: str = "") -> str:
    """Nothing for a table without rows."""
    if not content.rows:
        return ""
    lines = [
        [text(name) for name in content.columns],
        ["--:" if numeric else ":--" for numeric in content.numeric],
        *([text(cell.text) for cell in row] for row in content.rows[:_MOST_ROWS]),
    ]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    more = f"\n\nAnd {len(content.rows) - _MOST_ROWS:,} more rows." if len(content.rows) > _MOST_ROWS else ""
    return (f"### {text(title)}\n\n" if title else "") + grid + more


def image(plot: Plot | None) -> str:
    return f"### {text(plot.title)}\n\n![plot]({plot.data_uri})" if plot else ""
