"""The config in force, which follows the file."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import anyio

from fleetd.config.load import load_config
from fleetd.protocol.errors import FleetError

log = logging.getLogger(__name__)

POLL = 2.0
EMPTY_SETTLES = 1.0


class LiveConfig:
    """A bad edit leaves `current` as it was, and is described in `error`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp = self._stat()
        self._empty_since: float | None = None
        self.current = load_config(path)
        self.error: str | None = None
        self.on_change: Callable[[], None] = lambda: None

    async def run(self) -> None:
        while True:
            await anyio.sleep(POLL)
            self.refresh()

    def refresh(self) -> None:
        """Cheap enough to run before each request, so that a command sees the edit that came before it."""
        stamp = self._stat()
        if stamp == self._stamp or stamp[0]:
            self._empty_since = None
        else:
            # Editors empty or remove the file on the way to saving it. That is no wish for the defaults.
            self._empty_since = self._empty_since or time.monotonic()
            if time.monotonic() - self._empty_since < EMPTY_SETTLES:
                return
        if stamp == self._stamp:
            return
        self._stamp = stamp
        try:
            self.current, self.error = load_config(self._path), None
        except FleetError as error:
            self.error = str(error)
            log.warning("keeping the last good config: %s", error)
        else:
            log.info("reloaded %s", self._path)
            self.on_change()

    def _stat(self) -> tuple[int, ...]:
        try:
            found = self._path.stat()
        except OSError:
            return (0,)
        return found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns
