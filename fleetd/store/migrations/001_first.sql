-- A `doc` is the JSON of a record in fleetd.core. Other columns are there to be searched.
CREATE TABLE changes (
    key TEXT PRIMARY KEY,
    doc BLOB NOT NULL
) WITHOUT ROWID;

CREATE TABLE agents (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    cleaned INTEGER NOT NULL,
    change TEXT NOT NULL REFERENCES changes,
    doc BLOB NOT NULL,
    issue TEXT NOT NULL,
    changed_at REAL NOT NULL
);
CREATE INDEX agents_of_issue ON agents (issue);
CREATE INDEX agents_cleaned_by_time ON agents (changed_at) WHERE cleaned;
CREATE UNIQUE INDEX agents_present ON agents (name) WHERE NOT cleaned;
CREATE INDEX agents_cleaned ON agents (name) WHERE cleaned;

CREATE TABLE outbox (
    agent INTEGER NOT NULL REFERENCES agents,
    id INTEGER NOT NULL,
    doc BLOB NOT NULL,
    PRIMARY KEY (agent, id)
);

CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    agent INTEGER NOT NULL,
    output INTEGER NOT NULL,
    doc BLOB NOT NULL
);
CREATE INDEX events_of_agent ON events (agent, seq);
CREATE INDEX events_but_output ON events (seq) WHERE NOT output;
CREATE INDEX events_of_agent_but_output ON events (agent, seq) WHERE NOT output;

CREATE TABLE checkouts (
    repo TEXT PRIMARY KEY COLLATE NOCASE,
    path TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE rules (
    repo TEXT NOT NULL COLLATE NOCASE,
    rule TEXT NOT NULL,
    PRIMARY KEY (repo, rule)
) WITHOUT ROWID;
