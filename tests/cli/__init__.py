"""fleetctl against the real daemon: on a terminal, in a pipe, and as JSON."""
