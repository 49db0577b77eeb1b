"""GitHub's rate limits, and the share of them that the daemon allows itself."""

import time
from collections import deque
from collections.abc import Mapping

from fleetd.protocol.errors import TransientError

HOUR = 3600.0
SHARE = 0.25
BURST = 0.12  # of that share


class Budget:
    """Points drip into a bucket, at a rate that keeps any hour within the share even with a burst in it."""

    def __init__(self) -> None:
        self.hourly: int | None = None  # unknown at first, and for good where GitHub has no limit
        self._owed = 0.0
        self._owed_at = time.monotonic()
        self._minutes: deque[list[int]] = deque(maxlen=60)
        self._limited_until: dict[str, float] = {}
        self._limits_in_a_row = 0

    def left(self) -> float:
        """The share of the bucket that is there to be spent."""
        if not self.hourly:
            return 1.0
        now = time.monotonic()
        drip = self.hourly * (1 - BURST) / HOUR
        self._owed, self._owed_at = max(0.0, self._owed - (now - self._owed_at) * drip), now
        return 1 - (self._owed + 1) / max(2.0, self.hourly * BURST)

    def spend(self, points: int, headers: Mapping[str, str], paced: bool) -> None:
        if (limit := headers.get("x-ratelimit-limit", "")).isdigit():
            self.hourly = int(int(limit) * SHARE)
        self.left()
        self._owed += points if self.hourly and paced else 0
        minute = int(time.monotonic() // 60)
        if not self._minutes or self._minutes[-1][0] != minute:
            self._minutes.append([minute, 0])
        self._minutes[-1][1] += points

    def last_hour(self) -> int:
        return sum(points for minute, points in self._minutes if minute > time.monotonic() // 60 - 60)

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
        if self.left() < 0.5:
            raise TransientError("fleetd is keeping to its quarter of GitHub's hourly budget")

    def served(self) -> None:
        self._limits_in_a_row = 0
