CREATE TABLE fleet (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    doc BLOB NOT NULL
);

-- `day` is the local date, as 2027-01-31.
CREATE TABLE spend (
    day TEXT NOT NULL,
    agent INTEGER NOT NULL REFERENCES agents,
    repo TEXT NOT NULL,
    usd REAL NOT NULL,
    notional_usd REAL NOT NULL,
    unknown INTEGER NOT NULL,
    PRIMARY KEY (day, agent)
) WITHOUT ROWID;
CREATE INDEX spend_of_agent ON spend (agent);
