"""Listing the fleet, by command and over the socket. Agents beyond the cap are queued."""

import json
from functools import partial

import msgspec

from tests.bench import rig
from tests.bench.figure import Figure, medians, timed

ROUNDS = 41
LARGE = 500
FLOOR = '`python -c "import typer, msgspec"`'


def figures(world):
    repo = world.github.repo()
    rig.start_fleet(world, repo)
    yield _command(world, rig.FLEET)
    with world.connect() as connection:
        for ref in rig.issues(repo, LARGE - rig.FLEET):
            connection.call("agent.launch", ref=ref)
        yield _command(world, LARGE)
        agents = connection.call("agent.list")
        took = medians(
            ROUNDS,
            call=partial(timed, connection.call, "agent.list"),
            floor=partial(timed, lambda: json.loads(msgspec.json.encode(agents))),
        )
    yield Figure(f"`agent.list`, {LARGE} agents", took["call"], took["floor"], "encode and decode the answer")


def _command(world, count):
    status = partial(rig.run, world, world.bin / "fleetctl", "status", "--json")
    assert len(json.loads(status())) == count  # and its bytecode is now cached
    took = medians(ROUNDS, cli=partial(timed, status), floor=partial(timed, rig.run, world, *rig.CLI_FLOOR))
    return Figure(f"`fleetctl status --json`, {count} agents", took["cli"], took["floor"], FLOOR, within=1.3)
