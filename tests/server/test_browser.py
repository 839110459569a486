import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.browser

LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Install Chromium to run the browser tests."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY)


def test_sign_in_retrain_from_the_form_and_open_the_validation_report(serve, small_job, browser, eventually):
    _, api = serve(small_job())
    # The second is what a user types when the browser asks for the reports' password.
    credentials = {"username": "me", "password": api.password, "origin": api.origin}
    context = browser.new_context(viewport={"width": 1300, "height": 1000}, http_credentials=credentials)
    context.set_default_timeout(60_000)
    expect.set_options(timeout=60_000)
    requested, errors = [], []
    context.on("request", lambda request: requested.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))
    page = context.new_page()

    page.goto(api.origin)
    page.get_by_placeholder("admin:pass").fill(api.password)
    page.get_by_role("button", name="Login").click()
    page.get_by_role("link", name="Deployments").click()
    page.get_by_role("row", name="spot retrain").get_by_role("link", name="spot", exact=True).click()
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_role("menuitem", name=re.compile("custom run", re.IGNORECASE)).click()
    page.get_by_role("button", name="Select models").click()
    page.get_by_role("option", name="xgboost").click()
    page.keyboard.press("Escape")
    page.get_by_role("spinbutton", name="folds").fill("3")
    page.get_by_role("spinbutton", name=re.compile("learning.rate", re.IGNORECASE)).fill("0.2")
    page.get_by_role("switch", name=re.compile("^force", re.IGNORECASE)).click()
    with page.expect_response("**/ui/schemas/validate") as checked:
        page.get_by_role("button", name="Submit").click()
    complaints = checked.value.json()["errors"]
    expect(page.get_by_role("button", name="View run")).to_be_visible()

    [run] = eventually(lambda: api.runs("retrain/spot"))
    assert eventually(lambda: api.ended(run["id"]))["name"] == "Completed"
    chosen = {"models": ["xgboost"], "folds": 3, "learning_rate": 0.2, "force": True}
    assert chosen.items() <= run["parameters"].items()
    assert "xgboost · fold 3" in [task["name"] for task in api.of_run("task_runs", run["id"])]

    page.goto(f"{api.origin}/runs/flow-run/{run['id']}")
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_role("link", name="spot-validation").click()
    expect(page.get_by_role("img", name="plot")).to_be_visible()
    page.get_by_role("link", name="Open the full report").click()
    expect(page).to_have_url(re.compile(r"/reports/spot/.*validation\.html$"))
    expect(page.get_by_role("heading", name="The data passed")).to_be_visible()
    page.locator("a[href$='index.html']").first.click()
    expect(page).to_have_url(f"{api.origin}/reports/spot/index.html")
    expect(page.get_by_text("v1").first).to_be_visible()

    assert complaints == []
    # Prefect's own scripts sometimes throw when a page is left quickly. Ours must not.
    assert [error for error in errors if "/assets/" not in (error.stack or "")] == []
    assert all(url.startswith((api.origin, "data:", "blob:")) for url in requested)
