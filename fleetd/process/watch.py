"""Wait for something to happen without asking again and again."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path

import anyio

POLL = 0.1
BACKSTOP = 30.0


class Bell:
    """Wakes one waiter. A ring with nobody waiting is kept for the next wait."""

    def __init__(self, patience: float = inf) -> None:
        self._event = anyio.Event()
        self._patience = patience

    def ring(self) -> None:
        self._event.set()

    async def wait(self, timeout: float = inf) -> None:
        with anyio.move_on_after(min(timeout, self._patience)):
            await self._event.wait()
        self._event = anyio.Event()


class FileWatcher:
    """One inotify instance for all files. Without one, a file's bell just gives up waiting sooner."""

    def __init__(self) -> None:
        self._bells: dict[int, Bell] = {}
        self._inotify = None
        if sys.platform == "linux":
            from inotify_simple import INotify

            with suppress(OSError):  # the user's limit is reached
                self._inotify = INotify(nonblocking=True)

    async def run(self) -> None:
        while self._inotify:
            await anyio.wait_readable(self._inotify.fileno())
            for event in self._inotify.read(timeout=0):
                if bell := self._bells.get(event.wd):
                    bell.ring()

    @contextmanager
    def watch(self, path: Path) -> Iterator[Bell]:
        handle = None
        if self._inotify:
            from inotify_simple import flags

            with suppress(OSError):
                handle = self._inotify.add_watch(path, flags.MODIFY)
        if not self._inotify or handle is None:
            yield Bell(POLL)
            return
        self._bells[handle] = Bell(BACKSTOP)
        try:
            yield self._bells[handle]
        finally:
            del self._bells[handle]
            with suppress(OSError):  # the file is gone
                self._inotify.rm_watch(handle)


@contextmanager
def exit_notice(pid: int) -> Iterator[int | None]:
    """A descriptor that turns readable when the process ends, where the system has such a thing."""
    try:
        descriptor = os.pidfd_open(pid)  # type: ignore[attr-defined,unused-ignore]
    except (AttributeError, OSError):
        yield None
        return
    try:
        yield descriptor
    finally:
        os.close(descriptor)
