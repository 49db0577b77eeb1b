"""SQLite: numbered migrations, and queries by subject."""
