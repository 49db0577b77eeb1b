"""The socket: only its owner may call."""

import logging
import os
import socket
import struct
import sys
from pathlib import Path

import anyio
from anyio.abc import SocketAttribute, SocketListener, SocketStream, TaskGroup

from fleetd.protocol.errors import FleetError
from fleetd.rpc.connection import Connection
from fleetd.rpc.handlers import Handlers

log = logging.getLogger(__name__)


async def listen(path: Path) -> SocketListener:
    """Call it with the instance lock held: only then is a socket that is there known to be stale."""
    try:
        return await anyio.create_unix_listener(path, mode=0o600)
    except OSError as error:
        raise FleetError(f"cannot listen on {path}: {error}") from error


async def serve(listener: SocketListener, handlers: Handlers, tasks: TaskGroup) -> None:
    while True:
        try:
            tasks.start_soon(_serve_one, await listener.accept(), handlers)
        except OSError as error:  # out of descriptors, most likely
            log.error("cannot accept a connection: %s", error)
            await anyio.sleep(0.5)


async def _serve_one(stream: SocketStream, handlers: Handlers) -> None:
    try:
        if (uid := _peer_uid(stream.extra(SocketAttribute.raw_socket))) == os.geteuid():
            await Connection(stream, handlers).serve()
        else:
            log.warning("refused a connection from user %d", uid)
    except Exception:
        log.exception("a connection failed")
    finally:
        await anyio.aclose_forcefully(stream)


def _peer_uid(peer: socket.socket) -> int:
    # Linux's ucred and macOS's xucred (SOL_LOCAL, LOCAL_PEERCRED) both have the uid second.
    level, option = (socket.SOL_SOCKET, socket.SO_PEERCRED) if sys.platform == "linux" else (0, 1)
    return int(struct.unpack_from("II", peer.getsockopt(level, option, 128))[1])
