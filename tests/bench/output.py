"""Agents' output, stored and streamed to a subscriber, and how soon the daemon answers meanwhile."""

import json
import multiprocessing
import sqlite3
import statistics
import subprocess
import time
from contextlib import closing, contextmanager
from functools import partial
from itertools import cycle, islice

import msgspec

from tests.bench import rig
from tests.bench.figure import Figure, medians, timed
from tests.world import script
from tests.world.connection import Connection
from tests.world.world import TIMEOUT

ROUNDS = 5
FLOOR = "read the same lines, decode them, insert them into SQLite"
_FLOOD = "flood-now"
_OUTPUT = b'"kind":"output"'


def _tool_results(count):
    """Lines of 2 kB, each a source file that a tool has read."""
    source = "".join(f'{n:4}\t    rows = fetch("orders", page={n})\n' for n in range(41))
    block = {"type": "tool_result", "tool_use_id": "toolu_0", "content": source, "is_error": False}
    line = {"type": "user", "message": {"role": "user", "content": [block]}, "parent_tool_use_id": None}
    return script.raw(json.dumps(line).encode() + b"\n", count)


def figures(world):
    names = rig.start_fleet(world, world.github.repo())
    for kind, step, lines in (("short lines", script.flood, 120_000), ("2 kB lines", _tool_results, 30_000)):
        for agents, who in ((names[:1], "1 agent"), (names, f"{len(names)} agents")):
            world.script(rig.SCRIPT | {_FLOOD: [step(lines // len(agents)), rig.SILENCE]})
            yield from _measure(world, f"Output, {who}, {kind}", agents, lines)


def _measure(world, name, agents, lines):
    flood = partial(_flood, world, agents, lines)
    sample = _output_of(world, partial(flood, _subscriber))
    busy, quiet = [], []

    def probed():
        with _probing(world, quiet):
            time.sleep(0.5)
        with _probing(world, busy):
            return flood(_subscriber)

    took = medians(ROUNDS, socket=probed, cli=partial(flood, _watcher), floor=partial(_store, sample))
    rate = {key: lines / seconds for key, seconds in took.items()}
    yield Figure(name, rate["socket"], rate["floor"], FLOOR, "lines/s", limit=40_000)
    yield Figure(
        "… through `fleetctl watch --json`", rate["cli"], rate["floor"], "the same", "lines/s", 40_000
    )
    for word, pick in (("median", statistics.median), (f"worst of {len(busy)}", max)):
        yield Figure(
            f"… `agent.list` meanwhile, {word}", pick(busy), pick(quiet), "with no output", limit=0.02
        )


def _flood(world, agents, lines, follow):
    """Seconds from telling the agents to print until a follower has had every line."""
    with world.connect() as connection, follow(world, connection.call("daemon.status")["seq"] - 1) as stream:
        stream.readline()  # the newest event so far, which shows that the follower is ready
        start = time.perf_counter()
        for id, agent in enumerate(agents):
            params = {"agent": agent, "text": _FLOOD, "interrupt": True}
            connection.send({"jsonrpc": "2.0", "id": id, "method": "agent.message", "params": params})
        seen = 0
        while seen < lines:
            chunk = stream.read1(1 << 18)
            assert chunk, f"The stream ended after {seen} of {lines} lines"
            seen += (chunk if chunk.endswith(b"\n") else chunk + stream.readline()).count(_OUTPUT)
        assert seen == lines, f"{seen} events came of {lines} lines"
        return time.perf_counter() - start


@contextmanager
def _subscriber(world, after):
    with world.connect() as connection, connection.socket.makefile("rb") as stream:
        connection.send({"jsonrpc": "2.0", "id": 0, "method": "events.subscribe", "params": {"after": after}})
        stream.readline()
        yield stream


@contextmanager
def _watcher(world, after):
    argv = [world.bin / "fleetctl", "watch", "--json", "--after", str(after)]
    with subprocess.Popen(argv, env=world.env, stdout=subprocess.PIPE) as watch:
        yield watch.stdout


@contextmanager
def _probing(world, latencies):
    """Time `agent.list` every 10 ms, from another process so that this one's GIL is no part of it."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    probe = context.Process(target=_probe, args=(world.socket_path, theirs), daemon=True)
    probe.start()
    theirs.close()
    ours.recv()
    yield
    ours.send("stop")
    latencies += ours.recv()
    probe.join()


def _probe(socket_path, pipe):
    with Connection(socket_path, TIMEOUT) as connection:
        latencies = []
        pipe.send("ready")
        while not pipe.poll(0.01):
            latencies.append(timed(connection.call, "agent.list"))
        pipe.send(latencies)


def _output_of(world, action):
    """A file as long as all that the agents print during the action. The daemon trims theirs as it reads."""
    sizes = {path: path.stat().st_size for path in world.fleet_home.glob("state/agents/*/*/out.jsonl")}
    action()
    sample = world.root / "sample.jsonl"
    with sample.open("wb") as copy:
        for path, size in sizes.items():
            with path.open("rb") as file:
                file.seek(size)
                kept = [line for line in file if line.strip() and b"\0" not in line]
                count = round((file.tell() - size) * len(kept) / max(1, sum(map(len, kept))))
                copy.writelines(islice(cycle(kept), count))
    return sample


def _store(sample):
    path = sample.with_suffix(".db")
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as db, sample.open("rb") as file:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE lines (a, b)")
        start = time.perf_counter()
        while lines := file.readlines(1 << 20):
            with db:
                rows = [(msgspec.json.decode(line)["type"], line) for line in lines]
                db.executemany("INSERT INTO lines VALUES (?, ?)", rows)
        return time.perf_counter() - start
