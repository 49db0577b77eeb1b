"""The commands that read a whole backlog. The fake GitHub's own time is in the floors too."""

import json
from itertools import count

from tests.bench import pulls, rig
from tests.bench.bare_launch import replay
from tests.bench.figure import Figure, medians, timed

ISSUES = 2000
LAUNCHES = 200
ROUNDS = 3
FLOOR = "the fake's answers to the same calls, one after another, and Python importing typer and msgspec"
_BODY = "The orders page repeats rows when two orders share a time. " * 15


def figures(world):
    """Of each ten issues, one is the parent of three, and one is blocked."""
    repo = world.github.repo()
    for number in range(1, ISSUES + 1):
        parent = repo.numbered[number - number % 10 + 1] if number % 10 in (2, 3, 4) else None
        blocker = f"Blocked by #{number - 1}." if number % 10 == 0 else ""
        repo.issue(number, f"Issue {number}", _BODY + blocker, labels=["bug"], parent=parent)
    world.configure(max_agents=0)  # only the command is measured, so no agent starts
    world.start_daemon()
    name = f"`fleetctl issues`, {ISSUES:,} issues"
    yield from _command(world, name, ISSUES, lambda: ["issues", str(repo)])
    labels = (f"batch-{n}" for n in count())

    def launch():
        label = next(labels)
        for _ in range(LAUNCHES):
            repo.issue(body=_BODY, labels=[label])
        return ["launch", str(repo), "--label", label]

    yield from _command(world, f"`fleetctl launch --label`, {LAUNCHES} issues", LAUNCHES, launch)


def _command(world, name, rows, prepare):
    calls = []

    def command():
        pulls.limit_rate(world)
        argv, before, printed = [world.bin / "fleetctl", *prepare(), "--json"], len(world.github.calls), []
        seconds = timed(lambda: printed.append(rig.run(world, *argv)))
        assert len(json.loads(printed[0])) == rows
        calls[:] = [call for call in world.github.calls[before:] if not call.matches("query Pulse")]
        return seconds

    def floor():
        return replay(world.github, calls) + timed(rig.run, world, *rig.CLI_FLOOR)

    command()
    took = medians(ROUNDS, cli=command, floor=floor)
    yield Figure(name, took["cli"], took["floor"], FLOOR)
    yield Figure(f"… GraphQL points spent, in {len(calls)} calls", pulls.points(calls), unit="count")
