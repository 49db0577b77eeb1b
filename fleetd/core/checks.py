"""What a commit's checks add up to."""

from collections import Counter
from collections.abc import Mapping

from fleetd.protocol.types import Ci

_PASSED = frozenset({"SUCCESS", "NEUTRAL", "SKIPPED"})
FAILED = frozenset({"FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE", "ACTION_REQUIRED", "CANCELLED"})


def verdict(states: Mapping[str, int]) -> tuple[Ci, tuple[int, int]]:
    """From the number of checks in each of GitHub's states. An unknown state is pending, never passing."""
    kinds: Counter[Ci] = Counter()
    for state, count in states.items():
        kinds["passing" if state in _PASSED else "failing" if state in FAILED else "pending"] += count
    order: tuple[Ci, ...] = ("failing", "pending", "passing")
    ci: Ci = next((kind for kind in order if kinds[kind]), "none")
    return ci, (kinds.total() - kinds["pending"], kinds.total())
