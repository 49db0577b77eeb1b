"""The event log. Events are kept as the JSON that subscribers get, so reading them costs no encoding."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct, json

from fleetd.protocol.events import Event, OutputEvent
from fleetd.store.database import Database

PAGE_EVENTS = 1000
PRUNE_AT_ONCE = 1000
PAGE_BYTES = 256 * 1024

_encode = json.Encoder().encode


class _Timed(Struct):
    at: float


def last_seq(db: Database) -> int:
    return int(db.sql.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0])


def append(db: Database, agent: int, events: Sequence[Event]) -> None:
    """Call inside a transaction."""
    rows = [
        (event.seq, agent if event.agent else 0, int(type(event) is OutputEvent), _encode(event))
        for event in events
    ]
    db.sql.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)


def _filter(agent: int | None, output: bool) -> str:
    return ("" if agent is None else f" AND agent = {agent:d}") + ("" if output else " AND NOT output")


def page(db: Database, after: int, agent: int | None, output: bool) -> tuple[list[bytes], int]:
    """Some events after a `seq`, and the `seq` of the last of them."""
    docs, size = [], 0
    rows = db.sql.execute(
        f"SELECT seq, doc FROM events WHERE seq > ?{_filter(agent, output)} ORDER BY seq LIMIT {PAGE_EVENTS}",
        (after,),
    )
    for seq, doc in rows:
        docs.append(doc)
        after, size = seq, size + len(doc)
        if size > PAGE_BYTES:
            break
    rows.close()
    return docs, after


def seq_before_last(db: Database, count: int, agent: int | None, output: bool) -> int:
    row = db.sql.execute(
        f"SELECT seq FROM events WHERE 1{_filter(agent, output)} ORDER BY seq DESC LIMIT 1 OFFSET ?", (count,)
    ).fetchone()
    return row[0] if row else 0


def prune(db: Database, before: float) -> int:
    """Delete some of the oldest events, and say how many. The last stays, so that `seq` goes on from it."""
    oldest = db.sql.execute(f"SELECT seq, doc FROM events ORDER BY seq LIMIT {PRUNE_AT_ONCE + 1}").fetchall()
    old = list(takewhile(lambda row: json.decode(row[1], type=_Timed).at < before, oldest[:-1]))
    if old:
        with db.transaction(durable=False):
            db.sql.execute("DELETE FROM events WHERE seq <= ?", (old[-1][0],))
    return len(old)


def first_seq(db: Database) -> int:
    return int(db.sql.execute("SELECT coalesce(min(seq), 1) FROM events").fetchone()[0])
