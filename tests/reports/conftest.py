from html.parser import HTMLParser
from pathlib import Path

import pytest


class Page(HTMLParser):
    """A report as a reader sees it: its elements, links, table rows and words."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.links, self.rows, self.headings, self.words = (
            set(),
            set(),
            [],
            [],
            [],
            [],
        )
        self._open = []
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}
        self.links += [value for name, value in attributes if tag == "a" and name == "href"]
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
        if tag in ("td", "th", "h2", "style"):
            self._open.append(tag)

    def handle_endtag(self, tag):
        if self._open[-1:] == [tag]:
            self._open.pop()

    def handle_data(self, data):
        if self._open == ["h2"]:
            self.headings.append(data.strip())
        if self._open in (["td"], ["th"]):
            self.rows[-1][-1] += data
        if self._open != ["style"]:
            self.words.append(data)

    def row(self, first):
        return next(row for row in self.rows if row[0] == first)

    @property
    def inert(self):
        """Whether nothing in it runs or loads."""
        active = self.tags & {"script", "img", "iframe", "object", "embed", "image", "form", "b"}
        handlers = {name for name in self.attributes if name.startswith("on") or name == "src"}
        return not active and not handlers and not any(":" in link for link in self.links)


@pytest.fixture(scope="session")
def page():
    return Page


@pytest.fixture(scope="session")
def texts():
    """A table's rows as text."""
    return lambda table: [[cell.text for cell in row] for row in table.rows]
