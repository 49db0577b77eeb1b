"""A simulation for someone with no accounts: `tests/demo/run`."""
