"""Telling systemd that the daemon is ready, alive or stopping."""

import logging
import socket
from collections.abc import MutableMapping

import anyio

log = logging.getLogger(__name__)

# Meant for this process alone. A child that had them could speak for it, or take itself for a service.
_OURS = (
    *("NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_FD", "LISTEN_PID", "MEMORY_PRESSURE_"),
    *("INVOCATION_ID", "JOURNAL_STREAM", "MANAGERPID", "SYSTEMD_EXEC_PID"),
)


class Notifier:
    """Takes the manager's variables out of `environ`. With no manager, it does nothing."""

    def __init__(self, environ: MutableMapping[str, str]) -> None:
        taken = {name: environ.pop(name) for name in list(environ) if name.startswith(_OURS)}
        address = taken.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._patience = int(taken.get("WATCHDOG_USEC") or 0) / 1e6

    def tell(self, notice: str) -> None:
        if not self._address:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
                sock.sendto(notice.encode(), socket.MSG_DONTWAIT, self._address)
        except OSError as error:
            log.warning("cannot send %s to the service manager: %s", notice, error)

    async def feed_watchdog(self) -> None:
        """A task of the main loop, and not a thread, so that the notices end when the loop hangs."""
        while self._address and self._patience:
            self.tell("WATCHDOG=1")
            await anyio.sleep(self._patience / 4)
