"""When to try again."""

import anyio

FIRST, LONGEST = 0.5, 60.0


class Retry:
    def __init__(self) -> None:
        self._pause = 0.0
        self._at = 0.0

    def failed(self) -> float:
        """Returns how long to wait."""
        self._pause = min(self._pause * 2 or FIRST, LONGEST)
        self._at = anyio.current_time() + self._pause
        return self._pause

    def left(self) -> float:
        return max(0.0, self._at - anyio.current_time()) if self._pause else 0.0

    def clear(self) -> None:
        self._pause = 0.0
