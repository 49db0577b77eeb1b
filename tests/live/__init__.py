"""An opt-in, read-only check of the daemon's queries against real GitHub: `python -m tests.live org/repo`."""
