"""The daemon's life: start the fleet, serve the socket, and leave the agents running at the end."""

import asyncio
import gc
import logging
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import closing

import anyio

from fleetd import __version__
from fleetd.process.watch import exit_notice
from fleetd.protocol.places import Places
from fleetd.rpc import server
from fleetd.rpc.handlers import Handlers
from fleetd.supervisor.fleet import Fleet
from fleetd.supervisor.services import Services

log = logging.getLogger(__name__)

LAST_ANSWERS = 0.02


async def run(places: Places, env: Mapping[str, str]) -> None:
    _watch_children_without_threads()
    services = Services(places, env)
    gc.freeze()  # what was imported lives for ever, and a full collection would walk it all each time
    with closing(services.db):
        async with await server.listen(places.socket) as listener, anyio.create_task_group() as tasks:
            log.info("fleetd %s started as process %d", __version__, os.getpid())
            fleet = Fleet(services, tasks)
            tasks.start_soon(_stop_on_signal, fleet)
            await fleet.start()
            tasks.start_soon(server.serve, listener, Handlers(fleet), tasks)
            await fleet.stopping.wait()
            places.socket.unlink(missing_ok=True)
            await anyio.sleep(LAST_ANSWERS)
            tasks.cancel_scope.cancel()
    log.info("stopped; agents keep working")


def _watch_children_without_threads() -> None:
    """Python 3.11 starts a thread for each git command. Later versions do this by themselves."""
    if sys.version_info < (3, 12):
        with exit_notice(os.getpid()) as notice:
            if notice is not None:
                asyncio.set_child_watcher(watcher := asyncio.PidfdChildWatcher())
                watcher.attach_loop(asyncio.get_running_loop())


async def _stop_on_signal(fleet: Fleet) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async for _ in signals:
            fleet.stopping.set()
