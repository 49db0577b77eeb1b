"""The whole product: `fleetctl`, the daemon that it starts, git, and the real Claude Code."""
