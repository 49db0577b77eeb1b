"""From a message on an open socket to the agent's having read it, in mid-turn."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tests.bench import rig
from tests.bench.figure import Figure, medians

ROUNDS = 101
FLOOR = "a bare relay: socket, fsync, pipe"


def figures(world):
    (name,) = rig.start_fleet(world, world.github.repo(), 1)
    with world.connect() as connection, _relay(world) as relay:
        for size, text in (("short", "Keep the old endpoint working."), ("100 kB", "Some log. " * 10_000)):
            took = medians(
                ROUNDS,
                daemon=partial(_by_daemon, world, connection, name, text),
                relay=partial(_arrival, world, partial(relay, text)),
            )
            yield Figure(f"Message to an agent, {size}", took["daemon"], took["relay"], FLOOR, limit=0.003)


def _arrival(world, send):
    time.sleep(0.01)  # all are asleep when a real message comes
    start = time.time()
    send()
    return rig.last_arrival(world, 1) - start


def _by_daemon(world, connection, name, text):
    seconds = _arrival(world, partial(connection.call, "agent.message", agent=name, text=text))
    # Only a new turn gives receipts. Without them, each message would add to the outbox that the next finds.
    connection.call("agent.message", agent=name, text=rig.HOLD, interrupt=True)
    rig.last_arrival(world, 1)
    world.until(lambda: connection.call("events.list", last=1)[0]["kind"] == "output", "the next turn")
    return seconds


@contextmanager
def _relay(world):
    argv = [sys.executable, "-I", Path(__file__).with_name("relay.py"), world.root / "relayed"]
    ours, theirs = socket.socketpair()

    def send(text):
        ours.sendall(rig.user_line(text))
        ours.recv(1)

    with (
        rig.bare_agent(world, world.home) as agent,
        subprocess.Popen(argv, stdin=theirs, stdout=agent.stdin),
        ours,
    ):
        theirs.close()
        rig.last_arrival(world, 1)
        yield send
