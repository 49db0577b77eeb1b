"""What a fleet costs while it waits: calls and points at GitHub, processes and memory here."""

import json
import time
from functools import partial

import psutil

from tests.bench import footprint, pulls, rig, status
from tests.bench.figure import Figure, medians, timed

MINUTES = 2
AGENTS = 100
MANY = 500
PENDING = 40
MANY_MINUTES = 3


def few_figures(world, ready):
    """All jobs but one of each pull request pass meanwhile. Then the last does, and a review is awaited."""
    prs = pulls.open_pulls(world, rig.FLEET, "in_progress")
    passes = [partial(pull.check, job) for pull in prs for job in pulls.JOBS[1:]]
    ready()
    with footprint.idle_python(world) as python:
        events = zip(pulls.moments(len(passes), MINUTES * 60, pulls.FAST), passes, strict=True)
        yield _calls(world, f"{rig.FLEET} pending PRs", events, pulls.FAST, limit=14)
        floor = psutil.Process(python.pid).memory_info().rss
    for pull in prs:
        pull.check(pulls.JOBS[0])
    world.until(lambda: {agent["reason"] for agent in world.call("agent.list")} == {"review"}, "green CI")
    processes = world.processes()
    size = sum(process.memory_info().rss for process in processes)
    name = f"{rig.FLEET} PRs awaiting review"
    yield Figure(f"{name}: RSS of all processes", size, floor, footprint.FLOOR, "MB", limit=45e6)
    yield Figure("… processes besides the daemon", len(processes) - 1, 0, "", "count", limit=0)


def no_pr_figures(world, ready):
    world.configure(max_agents=AGENTS, idle_after="1h", stuck_after="2h")
    rig.start_fleet(world, world.github.repo(), AGENTS)
    pulls.settle(world)
    ready()
    yield _calls(world, f"{AGENTS} running agents and no PR", (), pulls.SLOW, limit=6)


def _calls(world, name, events, interval, limit):
    rate = len(pulls.calls_during(world, events, MINUTES * 60)) / MINUTES
    floor_is = f"one call every {interval:.0f} s"
    return Figure(f"GitHub calls, {name}", rate, 60 / interval, floor_is, "calls/min", limit)


def many_figures(world, ready):
    """Each minute every base moves, a comment wakes an agent, two CI runs end and two others start."""
    prs = pulls.open_pulls(world, MANY, "success")
    pending, quiet = prs[:PENDING], prs[PENDING:]
    for pull in pending:
        pulls.report(pull, "in_progress")
    repos, events = {pull.repository for pull in prs}, []
    for start in range(0, MANY_MINUTES * 60, 60):
        events += [(start, partial(repo.commit, "main", {"VERSION": f"{start}\n"})) for repo in repos]
        # GitHub takes a while to work out again what can be merged.
        events += [(start, partial(_computing, prs, True)), (start + 15, partial(_computing, prs, False))]
        events += [(start, partial(pending.pop().comment, "Why this way?"))]
        for at in (start + 10, start + 40):
            events += [(at, partial(pulls.report, pending.pop(), "success"))]
            events += [(at, partial(pulls.report, quiet.pop(), "in_progress"))]
    ready()
    points = pulls.points(pulls.calls_during(world, events, MANY_MINUTES * 60))
    name = f"{MANY} open PRs, {PENDING} pending, bases moving each minute; scaled from {MANY_MINUTES} min"
    floor_is = f"one point every {pulls.FAST:.0f} s"
    yield Figure(name, points * 60 / MANY_MINUTES, 3600 / pulls.FAST, floor_is, "points/h", limit=1250)
    yield _summary(world)


def _computing(prs, computing):
    for pull in prs:
        pull.computing = computing


def _summary(world):
    """The costly case: each agent is listed, and is older than the period, so its events are read."""
    since = time.time() - 60
    with world.connect() as connection:
        for agent in connection.call("agent.list"):
            connection.call("agent.stop", agent=agent["name"])

    def command():
        return rig.run(
            world, world.bin / "fleetctl", "status", "--since", f"{time.time() - since:.0f}s", "--json"
        )

    world.until(lambda: len(json.loads(command())["stopped"]) == MANY, "the agents to stop")
    took = medians(11, cli=partial(timed, command), floor=partial(timed, rig.run, world, *rig.CLI_FLOOR))
    return Figure(f"`fleetctl status --since`, {MANY} agents", took["cli"], took["floor"], status.FLOOR)
