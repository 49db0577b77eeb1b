"""Starting the daemon on demand."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import IO

from fleetctl.client import Connection, Disconnected, connect_if_running
from fleetd.protocol.errors import Code, FleetError
from fleetd.protocol.places import find_places

START_SECONDS = 60
# The daemon's exit code when another one holds the lock.
_LOCK_HELD = os.EX_TEMPFAIL
# The lock's holder is starting or ending. Trying again at once would only take the processor from it.
_RETRY_SECONDS = 1


def start_daemon() -> Connection:
    give_up = time.monotonic() + START_SECONDS
    while time.monotonic() < give_up:
        with tempfile.TemporaryFile() as stderr:
            if connection := _await_socket(_spawn(stderr), stderr, give_up):
                return connection
    places = find_places()
    raise FleetError(
        f"no daemon answered at {places.socket} within {START_SECONDS}s.\nIts log is {places.log}.",
        Code.UNREACHABLE,
    )


def _spawn(stderr: IO[bytes]) -> subprocess.Popen[bytes]:
    env = dict(os.environ)
    if env.get("FLEET_HOME"):
        env["FLEET_HOME"] = str(find_places().socket.parent)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "fleetd"],
        cwd="/",
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        start_new_session=True,
    )


def _await_socket(child: subprocess.Popen[bytes], stderr: IO[bytes], give_up: float) -> Connection | None:
    while time.monotonic() < give_up:
        if connection := connect_if_running():
            with suppress(Disconnected):
                if connection.daemon_pid() != child.pid:
                    # It lost the race. Left to finish loading, it could undo a later `daemon stop`.
                    child.kill()
                    child.wait()
                return connection
            connection.close()
        if child.poll() == _LOCK_HELD:
            give_up = min(give_up, time.monotonic() + _RETRY_SECONDS)
        elif child.returncode is not None:
            stderr.seek(0)
            words = stderr.read().decode(errors="replace").strip().removeprefix("error: ")
            cause = words or f"it exited with code {child.returncode}.\nIts log is {find_places().log}."
            raise FleetError(f"the daemon did not start: {cause}", Code.UNREACHABLE)
        time.sleep(0.01)
    return None
