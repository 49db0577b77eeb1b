"""`fleetd`: take the lock, then supervise in the foreground until told to stop."""

import logging
import os
import resource
import stat
import sys
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

import filelock

from fleetd import __version__
from fleetd.protocol.errors import FleetError
from fleetd.protocol.places import Places, find_places

EXIT_ALREADY_RUNNING = 75
USAGE = """\
usage: fleetd [--version | --check]

Runs the daemon in the foreground. `fleetctl` starts it on demand, and is how to talk to it.
FLEET_HOME=DIR moves its config, socket and data.
--check only reads the config and secrets.env, and says what is wrong with them."""

log = logging.getLogger("fleetd")


def main() -> None:
    if sys.argv[1:] not in ([], ["--check"]):
        asked = {"--version": f"fleetd {__version__}", "--help": USAGE, "-h": USAGE}.get(sys.argv[1])
        print(asked or USAGE, file=sys.stdout if asked else sys.stderr)
        sys.exit(0 if asked else 2)
    try:
        places = find_places()
        if sys.argv[1:]:
            _check(places)
            return
        for directory in (places.socket.parent, places.state, places.data):
            _make_private(directory)
        with filelock.FileLock(places.lock, blocking=False):
            _run(places)
    except filelock.Timeout:
        print(f"error: another fleetd is running on {places.socket}", file=sys.stderr)
        sys.exit(EXIT_ALREADY_RUNNING)
    except (FleetError, OSError) as error:
        sys.exit(f"error: {error}")


def _check(places: Places) -> None:
    from fleetd.config.load import load_config
    from fleetd.supervisor.secrets import read_file

    load_config(places.config)
    read_file(places.secrets)


def _make_private(directory: Path) -> None:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = directory.stat()
    if found.st_uid != os.geteuid() or found.st_mode & stat.S_ISVTX:
        raise FleetError(
            f"{directory} is shared with other users.\nSet FLEET_HOME to a directory of your own."
        )
    directory.chmod(0o700)


def _run(places: Places) -> None:
    # Imported late: of many daemons started at once, all but one only find the lock taken.
    import anyio

    from fleetd.rpc.daemon import run

    handlers: list[logging.Handler] = [
        RotatingFileHandler(places.log, maxBytes=5_000_000, backupCount=3, encoding="utf-8")
    ]
    if sys.stderr.isatty():
        handlers.append(logging.StreamHandler())
    logging.raiseExceptions = False  # a full disk would otherwise print a traceback for every line
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    log.setLevel(logging.INFO)
    # Each run takes a few descriptors, and macOS starts with 256.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10240)), hard))
    try:
        anyio.run(run, places)
    except (FleetError, OSError) as error:
        # Under a service manager, this is how `fleetctl` learns why.
        (places.state / "start-error").write_text(str(error), errors="replace")
        log.error("cannot start: %s", error)
        raise


if __name__ == "__main__":
    main()
