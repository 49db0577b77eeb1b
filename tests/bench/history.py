"""A long history against none, with the same agents at work in both. All of it is within `retention`."""

import os
import time
from contextlib import closing
from datetime import date
from functools import partial
from uuid import uuid4

import psutil
from msgspec import json
from msgspec.structs import replace

from fleetd.core.change import Pr
from fleetd.protocol.events import OutputEvent
from fleetd.protocol.types import Spend
from fleetd.store import agents, events, fleet
from fleetd.store.database import Database
from tests.bench import rig
from tests.bench.figure import Figure, medians, timed
from tests.world.world import TIMEOUT

AGENTS, EVENTS, DAYS = 2000, 5_000_000, 29
ROUNDS = 21
FLOOR = "the same with no history"


def figures(world):
    with rig.bench_world() as empty:
        for each in (world, empty):
            name = rig.start_fleet(each, each.github.repo())[0]
        world.kill_daemon()
        _add_history(world.fleet_home / "state/fleetd.db")
        world.start_daemon()
        assert world.call("daemon.status")["seq"] > EVENTS

        def compare(title, trial):
            took = medians(ROUNDS, long=partial(trial, world), none=partial(trial, empty))
            return Figure(title, took["long"], took["none"], FLOOR, within=1.2)

        yield compare(f"Start-up to first answer, after {AGENTS:,} agents and {EVENTS:,} events", _restart)
        for args in (("status", "--json"), ("logs", name, "-n", "20"), ("usage",)):
            yield compare(f"… `fleetctl {' '.join(args)}`", partial(_command, args))
        sizes = [psutil.Process(each.daemon_pid()).memory_info().rss for each in (world, empty)]
        yield Figure("… the daemon's RSS after those", *sizes, FLOOR, "MB", within=1.05)
        assert len(world.call("agent.list", all=True)) == AGENTS + rig.FLEET


def _restart(world):
    world.kill_daemon()
    began = time.perf_counter()
    # Not `start_daemon`, which looks too seldom to be timed. The world ends the last one.
    os.posix_spawn(world.bin / "fleetd", ["fleetd"], world.env, setsid=True)
    while not world.daemon_pid():
        assert time.perf_counter() - began < TIMEOUT, world.log()
        time.sleep(0.002)
    return time.perf_counter() - began


def _command(args, world):
    return timed(rig.run, world, world.bin / "fleetctl", *args)


def _add_history(path):
    """Merged agents, spread evenly over the days. Their events bury those of the present ones."""
    with closing(Database(path)) as db:
        model, each = agents.load(db, cleaned=False)[0], EVENTS // AGENTS
        for n in range(AGENTS):
            id, key, at = agents.next_id(db), str(uuid4()), time.time() - DAYS * 86400 * (1 - n / AGENTS)
            agent = replace(
                model,
                id=id,
                key=key,
                name=f"old-{id}",
                issue=replace(model.issue, id=key, number=id),
                change=replace(model.change, key=key, pr=Pr(key, id, "", "merged", False, "")),
                state="done",
                reason="merged",
                cleaned=True,
                run=None,
                outbox=(),
                changed_at=at,
            )
            line = json.encode(
                OutputEvent("text", "Reading the tests first.", seq=-1, at=at, agent=agent.name)
            )
            first = events.last_seq(db) + 1
            with db.transaction(durable=False):
                agents.save(db, agent, None)
                day = date.fromtimestamp(at).isoformat()
                fleet.add_spend(db, day, id, agent.issue.repo, Spend(agent.name, 1.5, 0.0, False))
                rows = ((seq, id, line.replace(b"-1", b"%d" % seq, 1)) for seq in range(first, first + each))
                db.sql.executemany("INSERT INTO events VALUES (?, ?, 1, ?)", rows)
        with db.transaction():
            fleet.save(db, replace(fleet.load(db), notified=events.last_seq(db)))
