"""Starting, stopping and upgrading the daemon: through the service manager, if a service is installed."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from typing import IO

from fleetctl.client import PROMPT_ANSWER_SECONDS, Connection, Disconnected, connect_if_running, read_card
from fleetctl.output import say
from fleetctl.service import PROGRAM, Service, installed
from fleetd import __version__
from fleetd.protocol.errors import Code, FleetError
from fleetd.protocol.methods import DAEMON_STOP
from fleetd.protocol.places import find_places
from fleetd.protocol.types import Empty

START_SECONDS = 90  # secrets_command alone may take 60
_STOP_SECONDS = 60
# The daemon's exit code when another one holds the lock.
_LOCK_HELD = os.EX_TEMPFAIL
# The lock's holder is starting or ending. Trying again at once would only take the processor from it.
_RETRY_SECONDS = 1
_UPGRADE_LOCK = "upgrade.lock"


def start_on_demand() -> Connection:
    # Starting one in the middle of an upgrade would swap the daemon's credentials for this shell's.
    if (find_places().state / _UPGRADE_LOCK).exists():
        with _upgrading():
            if connection := connect_if_running():
                return connection
    return start_daemon()


def _upgrading() -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(find_places().state / _UPGRADE_LOCK)


def start_daemon(env: Mapping[str, str] | None = None) -> Connection:
    """With no service, the daemon gets `env`, or else this shell's environment."""
    give_up = time.monotonic() + START_SECONDS
    while time.monotonic() < give_up:
        if service := installed():
            connection = _start_service(service, give_up)
        else:
            with tempfile.TemporaryFile() as stderr:
                child = _spawn(env or os.environ, stderr)
                connection = _await_socket(child, stderr, give_up)
            if connection and child.returncode is None and not env:
                _tell_what_is_lent()
        if connection:
            return connection
    places = find_places()
    raise FleetError(
        f"no daemon answered at {places.socket} within {START_SECONDS}s.\nIts log is {places.log}.",
        Code.UNREACHABLE,
    )


def _tell_what_is_lent() -> None:
    if names := ", ".join(name for name, origin in read_card().origins.items() if origin == "environment"):
        say(f"started the daemon, which keeps this shell's {names} for every later launch.", "note")


def _not_started(cause: str) -> FleetError:
    return FleetError(f"the daemon did not start: {cause}", Code.UNREACHABLE)


def _start_service(service: Service, give_up: float) -> Connection | None:
    refusal = find_places().state / "start-error"
    refusal.unlink(missing_ok=True)
    failure = ""
    try:
        service.start()
    except FleetError as error:
        failure = f"{error}\nRun `fleetctl service install` to repair the service, or `uninstall` it."
    while time.monotonic() < give_up:
        if connection := connect_if_running():
            return connection
        with suppress(FileNotFoundError):
            failure = refusal.read_text() or failure
        if failure:
            raise _not_started(failure)
        time.sleep(0.01)
    return None


def _spawn(variables: Mapping[str, str], stderr: IO[bytes]) -> subprocess.Popen[bytes]:
    # This command may itself be part of some service, which the daemon is not.
    env = {name: value for name, value in variables.items() if name not in ("NOTIFY_SOCKET", "FLEET_SERVICE")}
    if env.get("FLEET_HOME"):
        env["FLEET_HOME"] = str(find_places().socket.parent)
    return subprocess.Popen(
        PROGRAM,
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
                if connection.identity().pid != child.pid:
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
            raise _not_started(cause)
        time.sleep(0.01)
    return None


def stop_daemon() -> bool:
    """Return once its process is gone, and say whether there was one."""
    import psutil

    service = installed()
    # The manager first: it can also end a daemon that hangs, or one that waits to be tried again.
    stopped = bool(service and service.stop())
    connection = connect_if_running()
    if not connection:
        return stopped
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(connection.identity().pid)
        with suppress(Disconnected):
            connection.call(DAEMON_STOP, Empty(), PROMPT_ANSWER_SECONDS)
        connection.close()
        give_up = time.monotonic() + _STOP_SECONDS
        # A zombie has ended; when its parent collects it is not our affair.
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() >= give_up:
                raise FleetError(
                    f"the daemon has not ended after {_STOP_SECONDS}s.\n"
                    f"`kill -9 {process.pid}` ends it, and loses no work."
                )
            time.sleep(0.01)
    return True


def check_config() -> None:
    """A running daemon has its last good config and secrets, but a new one would refuse to start."""
    done = subprocess.run([*PROGRAM, "--check"], capture_output=True, errors="replace")
    if done.returncode:
        raise FleetError(done.stderr.strip().removeprefix("error: "))


def is_older(version: str) -> bool:
    def release(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", text)[:3]]

    return release(version) < release(__version__)


def upgrade(connection: Connection) -> Connection:
    """Replace the daemon if it is older than this program, and that can be done without harm."""
    with suppress(Disconnected):
        if not is_older(connection.identity().version):
            return connection
    connection.close()
    with _upgrading():
        # Another command may have done it meanwhile.
        connection = connect_if_running() or start_daemon()
        old = connection.identity()
        if not is_older(old.version):
            return connection
        try:
            env = _inheritance(old.pid)
            check_config()
        except FleetError as error:
            say(f"the daemon stays at version {old.version}, older than fleetctl: {error}", "warning")
            return connection
        connection.close()
        stop_daemon()
        connection = start_daemon(env)
        new = connection.identity()
        say(f"restarted the daemon, version {old.version}, as {new.version}; agents keep working.", "note")
        return connection


def _inheritance(pid: int) -> dict[str, str] | None:
    """The environment for a daemon's successor, which must act for the same accounts."""
    import psutil

    if service := installed():
        # Asked, since restarting into the same old version would happen again with every command.
        if is_older(service.version() or ""):
            raise FleetError("the service runs another installation.\nRun `fleetctl service install`.")
        return None
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.cmdline()[1:] == list(PROGRAM[1:]):
            # Python's own variables choose the code that runs, so they are this command's.
            kept = {name: value for name, value in process.environ().items() if not name.startswith("PYTHON")}
            return kept | {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    raise FleetError("fleetctl did not start it.\nRestart it the way that it was started.")
