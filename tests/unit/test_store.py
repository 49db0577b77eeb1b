"""Migrations run once, in order, and wholly or not at all."""

import pytest

from fleetd.protocol.errors import FleetError
from fleetd.store.database import Database


def test_a_failed_migration_leaves_the_last_version(tmp_path):
    path = tmp_path / "db"
    (tmp_path / "001.sql").write_text("CREATE TABLE t (a); INSERT INTO t VALUES (1)")
    Database(path, tmp_path).close()
    (tmp_path / "002.sql").write_text("UPDATE t SET a = a + 1; UPDATE missing SET a = 0")
    with pytest.raises(FleetError, match="no such table"):
        Database(path, tmp_path)
    (tmp_path / "002.sql").write_text("UPDATE t SET a = a + 1")
    Database(path, tmp_path).close()
    assert Database(path, tmp_path).sql.execute("SELECT a FROM t").fetchall() == [(2,)]
