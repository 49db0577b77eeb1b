"""The daemon's life: start the fleet, serve the socket, and leave the agents running at the end."""

import asyncio
import gc
import logging
import os
import signal
import sys
from contextlib import closing

import anyio
from msgspec import json

from fleetd import __version__
from fleetd.config.load import load_config
from fleetd.process.service import Notifier
from fleetd.process.watch import exit_notice
from fleetd.protocol.places import Places
from fleetd.rpc import server
from fleetd.rpc.handlers import Handlers
from fleetd.supervisor import secrets
from fleetd.supervisor.fleet import Fleet
from fleetd.supervisor.services import Services

log = logging.getLogger(__name__)

LAST_ANSWERS = 0.02


async def run(places: Places) -> None:
    _watch_children_without_threads()
    manager = Notifier(os.environ)
    services = await _equip(places)
    gc.freeze()  # what was imported lives for ever, and a full collection would walk it all each time
    with closing(services.db):
        async with await server.listen(places.socket) as listener, anyio.create_task_group() as tasks:
            log.info("fleetd %s started as process %d", __version__, os.getpid())
            fleet = Fleet(services, tasks)
            tasks.start_soon(_stop_on_signal, fleet)
            tasks.start_soon(manager.feed_watchdog)
            await fleet.start()
            tasks.start_soon(server.serve, listener, Handlers(fleet), tasks)
            manager.tell("READY=1")
            await fleet.stopping.wait()
            manager.tell("STOPPING=1")
            places.socket.unlink(missing_ok=True)
            await anyio.sleep(LAST_ANSWERS)
            tasks.cancel_scope.cancel()
    log.info("stopped; agents keep working")


async def _equip(places: Places) -> Services:
    config = load_config(places.config)
    # Started from inside an agent, the daemon must not pass that agent's marks on to its own children.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FLEET_")}
    env, origins = await secrets.load(places.secrets, config, inherited)
    # The HTTP library looks for these in the process's own environment.
    os.environ.update({k: v for k, v in env.items() if k.lower().endswith("_proxy") or "SSL_CERT_" in k})
    services = Services(places, env)
    services.origins = origins
    log.info("secrets: %s", secrets.listing(origins))
    # Every fleetctl command reads this, which costs far less than a call.
    card = json.encode({"version": __version__, "origins": origins, "wanted": secrets.wanted(config)})
    try:
        (places.state / "daemon.json").write_bytes(card)
    except OSError as error:  # a full disk is no reason to leave the agents unsupervised
        log.warning("cannot write daemon.json: %s", error)
    return services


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
