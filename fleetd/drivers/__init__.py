"""A driver per agent protocol: bytes to signals, intents to bytes. No I/O."""

from fleetd.drivers.base import Driver
from fleetd.drivers.claude import ClaudeDriver

DRIVERS: dict[str, Driver] = {"claude": ClaudeDriver()}
