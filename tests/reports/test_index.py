import subprocess
import sys

import pytest

from foldcast.files import write_json, write_text
from foldcast.reports.index import write_index
from foldcast.store import Reign, Store


@pytest.fixture
def store(tmp_path):
    return Store("spot", tmp_path)


def train(store, version, value, kept=True):
    score, report = (
        {"value": value, "low": value - 0.02, "high": value + 0.02},
        f"2024-{version}-training.html",
    )
    store.record("retrain", "promoted", "Promoted.", version=version, score=score, report=report)
    if kept:
        manifest = {
            "format": 1,
            "version": version,
            "created": "2024-01-02T03:04:05Z",
            "data": {"last": None},
        }
        manifest |= {"title": "correlation", "score": score, "skill": score, "leaky": False, "job": {}}
        write_json(store.folder / "versions" / version / "manifest.json", manifest)
        write_text(store.reports / report, "")


def test_the_index_has_the_champion_and_links_only_reports_that_exist(store, page):
    train(store, "v1", 0.03, kept=False)
    train(store, "v2", 0.05)
    train(store, "v3", 0.01)
    store.set_reign(Reign("v2", held=True))
    index = page(write_index(store))
    assert index.headings[0] == "v2 is the champion"
    assert "Its correlation is 0.0500 (0.0300 to 0.0700)" in index.text and "A rollback holds" in index.text
    assert index.row("v3")[-3:] == ["0.0100", "-0.0100 to 0.0300", "no evidence of skill"]
    assert set(index.links) == {"2024-v2-training.html", "2024-v3-training.html"}
    assert ">v1</text>" in (store.reports / "index.html").read_text(encoding="utf-8"), "pruned, but plotted"


def test_a_refused_retrain_stays_in_view_until_the_next_retrain(store, page):
    store.record("retrain", "refused", "<script>.csv is bad")
    store.record("monitor", "healthy", "All is well.")
    index = page(write_index(store, simulated=True))
    assert index.headings[0] == "No model serves yet" and index.headings[1].endswith(": refused")
    assert "<script>.csv is bad" in index.text and "Simulated data" in index.text and index.inert
    train(store, "v1", 0.05)
    assert not any("refused" in heading for heading in page(write_index(store)).headings)


def test_a_damaged_store_is_named_on_the_page(store, page):
    write_text(store.folder / "champion.json", "{")
    assert "champion.json is damaged" in page(write_index(store)).text


def test_the_index_imports_nothing_heavy():
    code = "import sys, foldcast.reports.index; print({'numpy', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
