from prefect.settings import temporary_settings

from foldcast.server import state
from foldcast.server.connection import Api, configured_api


def test_serve_called_localhost_is_reached_by_the_address_that_bypasses_a_proxy(own_home, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", "http://localhost:4555/api/")
    state.remember_port(4555)
    with temporary_settings({"api.auth_string": None}):
        with state.offering_api():
            assert configured_api() == Api("http://127.0.0.1:4555/api", state.password())
        assert configured_api() == Api("http://localhost:4555/api/", None, external=True)
