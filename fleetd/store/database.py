"""The connection, its transactions and its migrations."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fleetd.protocol.errors import FleetError

MIGRATIONS = Path(__file__).with_name("migrations")


class Unwritable(Exception):
    """The disk is full, most likely. Not a `FleetError`, since it must never fail an agent."""


class Database:
    def __init__(self, path: Path, migrations: Path = MIGRATIONS) -> None:
        self._path = path
        try:
            self.sql = sqlite3.connect(path, isolation_level=None)
            self.sql.executescript(
                "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "PRAGMA foreign_keys = ON; PRAGMA cache_size = -256;"
                # The backstop, for a flood that never lets `checkpoint` reach the log's end.
                "PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 8000000"
            )
            self._durable = True
            self._migrate(path, sorted(migrations.glob("*.sql")))
        except sqlite3.Error as error:
            raise FleetError(f"cannot open {path}: {error}") from error

    def _migrate(self, path: Path, steps: list[Path]) -> None:
        (version,) = self.sql.execute("PRAGMA user_version").fetchone()
        if version > len(steps):
            raise FleetError(f"{path} was written by a newer fleetd; upgrade this one to open it")
        for number, step in enumerate(steps[version:], version + 1):
            with self.sql:
                self.sql.executescript(f"BEGIN; {step.read_text()}; PRAGMA user_version = {number}")

    @contextmanager
    def transaction(self, durable: bool = True) -> Iterator[None]:
        """Every commit survives a crash of the daemon. A durable one survives a power cut too."""
        if durable != self._durable:
            self.sql.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        try:
            with self.sql:
                self.sql.execute("BEGIN IMMEDIATE")
                yield
        except sqlite3.OperationalError as error:
            raise Unwritable(f"cannot write to {self._path}, so nothing was stored: {error}") from error

    def checkpoint(self) -> None:
        """Copy the log into the database. It takes a connection of its own, so any thread may call it."""
        with closing(sqlite3.connect(self._path)) as other:
            other.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        self.sql.close()
