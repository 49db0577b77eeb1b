"""What is remembered per repository: the operator's checkout, and the rules approved for good."""

from pathlib import Path

from fleetd.store.database import Database


def names(db: Database) -> list[str]:
    return [repo for (repo,) in db.sql.execute("SELECT repo FROM checkouts UNION SELECT repo FROM rules")]


def checkout(db: Database, repo: str) -> Path | None:
    row = db.sql.execute("SELECT path FROM checkouts WHERE repo = ?", (repo,)).fetchone()
    return Path(row[0]) if row else None


def set_checkout(db: Database, repo: str, path: Path) -> None:
    with db.transaction():
        db.sql.execute("INSERT OR REPLACE INTO checkouts VALUES (?, ?)", (repo, str(path)))


def rules(db: Database, repo: str) -> list[str]:
    return [rule for (rule,) in db.sql.execute("SELECT rule FROM rules WHERE repo = ?", (repo,))]


def add_rule(db: Database, repo: str, rule: str) -> None:
    with db.transaction():
        db.sql.execute("INSERT OR IGNORE INTO rules VALUES (?, ?)", (repo, rule))


def remove_rule(db: Database, repo: str, rule: str) -> bool:
    with db.transaction():
        return db.sql.execute("DELETE FROM rules WHERE repo = ? AND rule = ?", (repo, rule)).rowcount > 0


def forget(db: Database, repo: str) -> None:
    with db.transaction():
        db.sql.execute("DELETE FROM checkouts WHERE repo = ?", (repo,))
        db.sql.execute("DELETE FROM rules WHERE repo = ?", (repo,))
