import asyncio

import httpx
import pytest

from foldcast.files import write_text
from foldcast.server import state
from foldcast.server.links import report_url
from foldcast.server.pages import with_reports


@pytest.fixture
def reports(own_home):
    folder = own_home / "jobs" / "spot" / "reports"
    write_text(folder / "index.html", "the index")
    write_text(folder / "run 1" / "training.html", "the training")
    write_text(folder / "quarantine.csv", "private")
    write_text(folder.parent / "outside.html", "private")
    (folder / "linked.html").symlink_to(folder.parent / "outside.html")
    return folder


@pytest.fixture
def visit(reports, monkeypatch):
    monkeypatch.setenv(state.PASSWORD_VARIABLE, "desk:sécret")
    transport = httpx.ASGITransport(with_reports(None))
    client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1", follow_redirects=True)
    return lambda url, auth=("desk", "sécret"): asyncio.run(client.get(url, auth=auth))


def test_a_reports_address_follows_the_last_port_and_opens_it(reports, visit):
    page = reports / "run 1" / "training.html"
    assert report_url(page) == "http://127.0.0.1:4200/reports/spot/run%201/training.html"
    state.remember_port(4555)
    assert report_url(page) == "http://127.0.0.1:4555/reports/spot/run%201/training.html"
    assert visit(report_url(page)).text == "the training"


def test_other_files_have_no_address(reports, tmp_path):
    assert report_url(reports / "quarantine.csv") is None
    assert report_url(reports.parent / "outside.html") is None
    assert report_url(tmp_path / "page.html") is None


def test_the_front_page_leads_to_each_jobs_index(visit):
    assert '<a href="spot/">spot</a>' in visit("/").text
    assert visit("/reports/spot").text == "the index"


@pytest.mark.parametrize(
    ("auth", "status"),
    [(None, 401), (("desk", "wrong"), 401), (("", ""), 401), (("anyone", "desk:sécret"), 200)],
)
def test_reports_need_the_password(visit, auth, status):
    assert visit("/reports/spot/index.html", auth).status_code == status


@pytest.mark.parametrize(
    "page", ["quarantine.csv", "%2e%2e/outside.html", "linked.html", "no.html", "%00.html"]
)
def test_nothing_but_reports_is_served(visit, page):
    assert visit(f"/reports/spot/{page}").status_code == 404


def test_a_report_cannot_reach_what_the_ui_stores(visit):
    policy = visit("/reports/spot/").headers["content-security-policy"]
    assert policy.startswith("sandbox")
    assert "allow-same-origin" not in policy
    assert "script" not in policy
