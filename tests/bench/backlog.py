"""From `launch --label --auto-merge` to the last merge, where CI takes three times as long as the work.

Real work takes minutes. At this pace, limits that are set in real time weigh far more, so the backlog is run
twice: as it is, and with a `ci_grace` that CI outlasts, as any CI of over a minute does.
"""

import threading
import time

from tests.bench import pulls, rig
from tests.bench.figure import Figure
from tests.world import script

ISSUES = 60
SLOTS = 5
WORK = 8
CI = 3 * WORK
FLOOR = ISSUES * WORK / SLOTS + CI
CUT_OFF = 360


def figures(world, ready):
    pulls.limit_rate(world)
    name = f"Backlog of {ISSUES}, {SLOTS} slots, work {WORK} s, CI {CI} s, default settings"
    yield from _run(world, ready, name)


def no_grace_figures(world, ready):
    pulls.limit_rate(world)
    world.configure(repos={"acme/api": {"ci_grace": CI}})
    yield from _run(world, ready, f"Backlog with `ci_grace` = {CI} s")


def _run(world, ready, name):
    repo = world.github.repo()
    for _ in range(ISSUES):
        repo.issue(body=pulls.SOLVE, labels=["fleet"])
    repo.on_push = _run_ci
    world.script({pulls.SOLVE: [script.bash(f"sleep {WORK}"), *pulls.HAND_OVER]})
    world.configure(max_agents=SLOTS)
    world.start_daemon()
    ready()
    start = time.monotonic()
    rig.run(world, world.bin / "fleetctl", "launch", str(repo), "--label", "fleet", "--auto-merge")
    calls, seen, polled_at, blind = world.github.calls, 0, start, 0
    while (merged := sum(pull.merged for pull in repo.pulls)) < ISSUES and time.monotonic() < start + CUT_OFF:
        time.sleep(0.1)
        blind = max(blind, time.monotonic() - polled_at)
        seen += len(new := calls[seen:])
        if any(call.matches("query Pulse") for call in new):
            polled_at = time.monotonic()
    took = time.monotonic() - start
    if merged < ISSUES:
        name += f": **cut off** with {merged} merged"
    yield Figure(name, took, FLOOR, f"{ISSUES} x work / {SLOTS} + one CI run", "s", within=1.25)
    yield Figure("… longest time without a poll", blind, pulls.SLOW, "`poll_interval`", "s")
    yield Figure("… GraphQL points spent", pulls.points(calls), unit="count")


def _run_ci(pull):
    commit = pull.head
    commit.check("test", "in_progress")

    def finish():
        with pull.github.lock:
            commit.check("test", "success")

    timer = threading.Timer(CI, finish)
    timer.daemon = True
    timer.start()
