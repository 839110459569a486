"""A whole process tree, watched from outside."""

import os
import re
import shutil
import subprocess
import sys

import pytest

_CALLS = "trace=%network,%file"
_ADDRESS = re.compile(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"')
_WRITE = re.compile(r"\b(?:mkdir|rename|link|symlink|creat)\w*\(.*|\bopen\w*\(.*O_(?:WRONLY|RDWR|CREAT).*")
_LOOK_UPS = """
import os, sys

def record(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        with open(os.environ["LOOK_UPS"], "a") as file:
            print(arguments[0], file=file)

sys.addaudithook(record)
"""


@pytest.fixture(scope="module")
def watched_demo(tmp_path_factory):
    """Runs the demo under strace, with none of the settings that keep the libraries quiet."""
    if not shutil.which("strace") or subprocess.run(["strace", "-o", os.devnull, "true"]).returncode:
        pytest.skip("needs strace")
    root = tmp_path_factory.mktemp("offline")
    for name in ("user", "work", "temporary", "hooks"):
        (root / name).mkdir()
    (root / "hooks" / "sitecustomize.py").write_text(_LOOK_UPS)
    (root / "look-ups").touch()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": root / "user",
        "TMPDIR": root / "temporary",
        "PYTHONPATH": os.pathsep.join([str(root / "hooks"), *filter(None, [os.environ.get("PYTHONPATH")])]),
        "LOOK_UPS": root / "look-ups",
    }
    strace = ["strace", "--follow-forks", "--seccomp-bpf", "-e", _CALLS, "-o", root / "calls"]
    run = subprocess.run(
        [*strace, sys.executable, "-m", "foldcast", "demo"],
        cwd=root / "work",
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    return root


@pytest.mark.slow
def test_the_demo_contacts_no_outside_host(watched_demo):
    calls = (watched_demo / "calls").read_text(errors="replace").splitlines()
    outgoing = [call for call in calls if re.search(r"\b(connect|sendto|sendm?msg|bind)\(", call)]

    assert {a or b for call in outgoing for a, b in _ADDRESS.findall(call)} - {"::1"} == {"127.0.0.1"}
    assert [call for call in outgoing if "htons(53)" in call] == []
    assert any("listen(" in call for call in calls), "the server was not watched"


@pytest.mark.slow
def test_the_demo_looks_up_no_outside_name(watched_demo):
    assert set((watched_demo / "look-ups").read_text().split()) - {"localhost"} == {"127.0.0.1"}


@pytest.mark.slow
def test_the_demo_writes_only_under_its_own_home(watched_demo):
    user, work = watched_demo / "user", watched_demo / "work"
    writes = "\n".join(_WRITE.findall((watched_demo / "calls").read_text(errors="replace")))

    assert set(re.findall(rf'"{re.escape(str(user))}/([^/"]+)', writes)) == {".foldcast"}
    assert [path.name for path in user.iterdir()] == [".foldcast"]
    assert list(work.iterdir()) == []
    assert list((watched_demo / "temporary").iterdir()) == []
