"""Agents, with their changes and their outboxes."""

from collections import defaultdict

from msgspec import json
from msgspec.structs import replace

from fleetd.core.agent import Agent
from fleetd.core.change import Change
from fleetd.core.rows import AnyRow
from fleetd.store.database import Database

_AGENT, _CHANGE = json.Decoder(Agent), json.Decoder(Change)
_ROW: json.Decoder[AnyRow] = json.Decoder(AnyRow)
_ELSEWHERE = Change(key="", branch="", base="")


def load(db: Database, cleaned: bool) -> list[Agent]:
    return _load(db, "cleaned" if cleaned else "NOT cleaned")


def load_one(db: Database, id: int) -> Agent:
    return _load(db, "agents.id = ?", id)[0]


def load_cleaned_named(db: Database, name: str) -> list[Agent]:
    return _load(db, "cleaned AND name = ?", name)


def _load(db: Database, where: str, *values: object) -> list[Agent]:
    outboxes = defaultdict(list)
    for id, doc in db.sql.execute(
        f"SELECT agent, outbox.doc FROM outbox JOIN agents ON agents.id = agent WHERE {where} "
        "ORDER BY outbox.id",
        values,
    ):
        outboxes[id].append(_ROW.decode(doc))
    rows = db.sql.execute(
        f"SELECT id, agents.doc, changes.doc FROM agents JOIN changes ON key = change WHERE {where}", values
    )
    return [
        replace(_AGENT.decode(doc), change=_CHANGE.decode(change), outbox=tuple(outboxes[id]))
        for id, doc, change in rows
    ]


def load_cleaned_since(db: Database, time: float) -> list[Agent]:
    return _load(db, "cleaned AND changed_at >= ?", time)


def load_of_issue(db: Database, issue: str) -> list[Agent]:
    return _load(db, "issue = ?", issue)


def exist_for(db: Database, issue: str) -> bool:
    return db.sql.execute("SELECT 1 FROM agents WHERE issue = ?", (issue,)).fetchone() is not None


def next_id(db: Database) -> int:
    return int(db.sql.execute("SELECT coalesce(max(id), 0) + 1 FROM agents").fetchone()[0])


def save(db: Database, agent: Agent, before: Agent | None) -> None:
    """Write what differs from `before`. Call inside a transaction."""
    if not before or agent.change != before.change:
        db.sql.execute(
            "INSERT INTO changes VALUES (?, ?) ON CONFLICT DO UPDATE SET doc = excluded.doc",
            (agent.change.key, json.encode(agent.change)),
        )
    doc = json.encode(replace(agent, change=_ELSEWHERE, outbox=()))
    db.sql.execute(
        "INSERT INTO agents VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) "
        "ON CONFLICT (id) DO UPDATE SET cleaned = ?3, change = ?4, doc = ?5, changed_at = ?7",
        (agent.id, agent.name, agent.cleaned, agent.change.key, doc, agent.issue.id, agent.changed_at),
    )
    stored = {row.id: row for row in before.outbox} if before else {}
    for row in agent.outbox:
        if stored.pop(row.id, None) is not row:
            db.sql.execute(
                "INSERT OR REPLACE INTO outbox VALUES (?, ?, ?)", (agent.id, row.id, json.encode(row))
            )
    for id in stored:
        db.sql.execute("DELETE FROM outbox WHERE agent = ? AND id = ?", (agent.id, id))
