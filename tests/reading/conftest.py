import pytest

from foldcast.job import Job
from foldcast.reading import read_table
from foldcast.recipes.crypto.layout import BARS


@pytest.fixture
def job_with():
    return lambda **settings: Job(name="test", recipe="crypto", data="unused", **settings)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(job_with):
    def read(source, layout=BARS, cache=None, since=None, **settings):
        sources = source if isinstance(source, list) else [source]
        return read_table(
            [str(item) for item in sources], layout, job_with(**settings), cache=cache, since=since
        )

    return read
