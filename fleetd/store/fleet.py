"""The fleet's own record, and what it spent each day."""

from msgspec import json

from fleetd.core.fleet import Fleet
from fleetd.protocol.types import Spend
from fleetd.store.database import Database

_GROUPS = {"total": "'total'", "day": "day", "repo": "repo", "agent": "name"}


def load(db: Database) -> Fleet:
    row = db.sql.execute("SELECT doc FROM fleet").fetchone()
    return json.decode(row[0], type=Fleet) if row else Fleet()


def save(db: Database, fleet: Fleet) -> None:
    db.sql.execute("INSERT OR REPLACE INTO fleet VALUES (1, ?)", (json.encode(fleet),))


def add_spend(db: Database, day: str, agent: int, repo: str, spend: Spend) -> None:
    db.sql.execute(
        "INSERT INTO spend VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE "
        "SET usd = usd + ?4, notional_usd = notional_usd + ?5, unknown = max(unknown, ?6)",
        (day, agent, repo, spend.usd, spend.notional_usd, spend.unknown),
    )


_SUMS = (
    "round(total(usd), 6), round(total(notional_usd), 6), max(unknown) FROM spend JOIN agents ON id = agent"
)


def spend_by(db: Database, group: str, first_day: str) -> list[Spend]:
    """By day in order of time, and by anything else with the dearest first."""
    order = "1" if group == "day" else "total(usd + notional_usd) DESC"
    rows = db.sql.execute(
        f"SELECT {_GROUPS[group]}, {_SUMS} WHERE day >= ? GROUP BY 1 ORDER BY {order}", (first_day,)
    )
    return [Spend(name, usd, notional, bool(unknown)) for name, usd, notional, unknown in rows]


def spend_of(db: Database, agent: int, name: str) -> Spend:
    usd, notional, unknown = db.sql.execute(f"SELECT {_SUMS} WHERE agent = ?", (agent,)).fetchone()
    return Spend(name, usd, notional, bool(unknown))
