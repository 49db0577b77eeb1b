"""GitHub's rate limits, and the share of them that the daemon allows itself."""

import time
from collections import Counter
from collections.abc import Mapping

from fleetd.protocol.errors import TransientError

HOUR = 3600.0
SHARE = 0.25
SPARE = 0.3  # of that share


class Budget:
    """Counts the points of the last hour. Only the daemon's own, `paced` calls count against the share."""

    def __init__(self) -> None:
        self.hourly: int | None = None  # unknown at first, and for good where GitHub has no limit
        self._minutes: dict[bool, Counter[int]] = {False: Counter(), True: Counter()}
        self._limited_until: dict[str, float] = {}
        self._limits_in_a_row = 0

    def _spent(self, paced: bool) -> int:
        minutes, first = self._minutes[paced], int(time.monotonic() // 60) - 60
        for minute in [minute for minute in minutes if minute < first]:
            del minutes[minute]
        return minutes.total()

    def left(self) -> float:
        """The part of the share that is there to be spent."""
        return 1 - (self._spent(paced=True) + 1) / self.hourly if self.hourly else 1.0

    def spend(self, points: int, headers: Mapping[str, str], paced: bool) -> None:
        if (limit := headers.get("x-ratelimit-limit", "")).isdigit():
            self.hourly = int(int(limit) * SHARE)
        self._minutes[paced][int(time.monotonic() // 60)] += points

    def last_hour(self) -> int:
        return self._spent(paced=True) + self._spent(paced=False)

    def check(self, api: str, paced: bool) -> None:
        if (wait := max(self._limited_until.get(key, 0.0) for key in (api, "all")) - time.monotonic()) > 0:
            raise TransientError(f"GitHub's rate limit is reached for another {wait:.0f} s")
        if paced and self.left() < 0:
            raise TransientError("fleetd is keeping to its quarter of GitHub's hourly budget")

    def limited(self, api: str, headers: Mapping[str, str]) -> TransientError:
        """REST and GraphQL each have a primary limit. A secondary one holds for both."""
        if headers.get("retry-after", "").isdigit():
            api, wait = "all", float(headers["retry-after"])
        elif headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
            wait = max(1.0, float(headers["x-ratelimit-reset"]) - time.time())
        else:
            api, wait = "all", min(60.0 * 2**self._limits_in_a_row, HOUR)
        self._limits_in_a_row += 1
        self._limited_until[api] = time.monotonic() + wait
        return TransientError(f"GitHub's rate limit is reached for another {wait:.0f} s")

    def check_spare(self) -> None:
        """For work that can wait, which must not take the points that watching CI needs."""
        if self.left() < SPARE:
            raise TransientError("fleetd is keeping to its quarter of GitHub's hourly budget")

    def served(self) -> None:
        self._limits_in_a_row = 0
