"""The report server: each job's HTML reports and nothing else, behind the API's password."""

import base64
import hmac
from typing import Any
from urllib.parse import quote

from jinja2 import Environment
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from foldcast.environment import home
from foldcast.server import state
from foldcast.server.links import report_name

# The sandbox gives a report an origin of its own, away from the password that the UI keeps.
_HEADERS = {
    "Content-Security-Policy": "sandbox allow-popups; default-src 'none'; img-src data:; "
    "font-src data:; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}

_JOBS = Environment(autoescape=True).from_string(
    """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<title>foldcast reports</title><body style="font: 17px/1.7 system-ui; max-width: 40em; margin: 3em auto">
<h1>foldcast reports</h1><ul>
{% for job in jobs %}<li><a href="{{ job|urlencode }}/">{{ job }}</a>
{% else %}<li>No job has run yet.{% endfor %}
</ul></html>"""
)


def with_reports(app: Any | None) -> Any:
    """Add /reports/ to Prefect's application, or make one that has only that."""
    password = state.password()

    def show(request: Request) -> Response:
        if not _signed_in(request, password):
            return PlainTextResponse(
                "Sign in with any user name, and the password of the Prefect UI.",
                401,
                {"WWW-Authenticate": 'Basic realm="foldcast reports", charset="UTF-8"'},
            )
        return _page(request.path_params["name"])

    routes = [Route("/reports", _to_reports), Route("/reports/{name:path}", show)]
    if app is None:
        return Starlette(routes=[Route("/", _to_reports), *routes])
    app.router.routes[:0] = routes
    return app


def _to_reports(request: Request) -> Response:
    return RedirectResponse("/reports/")


def _signed_in(request: Request, password: str) -> bool:
    """A browser asks for two fields and the UI for one, so user:secret may be split or given whole."""
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        given = base64.b64decode(encoded, validate=True)
    except ValueError:
        return False
    guesses = (given, given.partition(b":")[2])
    return scheme.lower() == "basic" and any(hmac.compare_digest(g, password.encode()) for g in guesses)


def _page(name: str) -> Response:
    jobs = home() / "jobs"
    if not name:
        names = sorted(index.parents[1].name for index in jobs.glob("*/reports/index.html"))
        return HTMLResponse(_JOBS.render(jobs=names), headers=_HEADERS)
    job, slash, page = name.partition("/")
    path = jobs / job / "reports" / (page or "index.html")
    try:
        found = report_name(path) is not None and path.is_file()
    except OSError, ValueError:
        found = False
    if not found:
        return PlainTextResponse("There is no such report. It may have been pruned.", 404)
    return FileResponse(path, headers=_HEADERS) if slash else RedirectResponse(f"/reports/{quote(job)}/")
