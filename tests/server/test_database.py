import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from foldcast.errors import FoldcastError
from foldcast.server import database
from foldcast.server.tracking import tracking


def outline(connection):
    """Names and columns. The order of constraints in a table's text varies from run to run."""
    names = connection.execute("SELECT type, name FROM sqlite_master WHERE sql IS NOT NULL").fetchall()
    columns = {name: connection.execute(f'PRAGMA {kind}_info("{name}")').fetchall() for kind, name in names}
    return columns, connection.execute("SELECT * FROM alembic_version").fetchall()


@pytest.mark.slow
def test_a_database_from_another_prefect_ends_up_as_the_migrations_make_it(own_home, user_env):
    path = own_home / "prefect" / "prefect.db"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(database.SCHEMA.read_text() + "PRAGMA user_version = 1;")
    with tracking():
        pass
    migrated = subprocess.check_output([sys.executable, "-m", database.__name__], env=user_env, text=True)

    with closing(sqlite3.connect(path)) as ours, closing(sqlite3.connect(":memory:")) as theirs:
        theirs.executescript(migrated)
        assert outline(ours) == outline(theirs)
        assert (
            ours.execute("PRAGMA user_version").fetchone() == theirs.execute("PRAGMA user_version").fetchone()
        )


def test_a_damaged_database_is_named(own_home):
    path = own_home / "prefect" / "prefect.db"
    path.parent.mkdir(parents=True)
    path.write_text("not a database, but long enough to be taken for one" * 10)

    with pytest.raises(FoldcastError, match=r"prefect\.db: .* Move it away"), tracking():
        pass
