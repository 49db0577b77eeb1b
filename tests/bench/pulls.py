"""A fleet with open pull requests, at the default intervals and under GitHub's real rate limit."""

import random
import time

from fleetd.config.settings import GitHubSettings, RepoSettings
from tests.world import script
from tests.world.github.budget import Budget

FAST = GitHubSettings().ci_poll_interval.seconds
SLOW = GitHubSettings().poll_interval.seconds
GRACE = RepoSettings().ci_grace.seconds
JOBS = [f"test ({shard})" for shard in range(8)]
SOLVE = "solve-it"
# Each agent has a file of its own, so that no two conflict.
COMMIT = script.bash('echo work >> "${PWD##*/}.txt" && git add -A && git commit -qm Work')
HAND_OVER = [COMMIT, script.write_pr("Work", "It is done."), script.say("ready")]


def limit_rate(world):
    world.github.budgets["graphql"] = Budget("graphql", 5000)


def report(pull, state):
    for job in JOBS:
        pull.check(job, state)


def open_pulls(world, count, ci, later=()):
    """Parked agents, whose CI is in the state `ci`. `later` is the steps of their next turns.

    The fake opens each pull request just as the daemon looks for one, and the daemon adopts it. Left to
    itself it would open one a second.
    """
    repo = world.github.repo()
    repo.protect(reviews=1)
    repo.on_push = lambda pull: report(pull, ci)

    def open_first(call):
        if call.matches("query FindPr"):
            repo.open_pull(call.json["variables"]["branch"], author=world.github.login)

    world.script({SOLVE: [*HAND_OVER, *later]})
    world.configure(max_agents=None, park_after="0s")
    with world.github.hold(open_first), world.connect(timeout=600) as connection:
        refs = [repo.issue(body=SOLVE).ref for _ in range(count)]
        for launched in connection.call("agent.launch_all", refs=refs):
            agent = connection.call("agent.wait", agent=launched["agent"]["name"], states=["parked"])
            assert agent["state"] == "parked", agent
        world.until(lambda: len(repo.pulls) == count, "the pull requests")
    world.configure(park_after=None)
    settle(world)
    return repo


def settle(world):
    """Hurry the daemon through its first look at everything, which a real fleet has long behind it."""
    calls = world.github.calls
    world.configure(github={"poll_interval": "200ms"})
    world.until(lambda: all(call.matches("query Pulse") for call in calls[-20:]), "only polls", timeout=300)
    world.configure(github={"poll_interval": None})
    limit_rate(world)


def moments(count, seconds, interval):
    """Random times within `seconds`, in order. They cover the phases of a poll evenly, to steady a median."""
    cycles = int(seconds / interval)
    return sorted((random.randrange(cycles) + (n + random.random()) / count) * interval for n in range(count))


def play(events, seconds=0):
    """Call each (moment, action) at its moment, and take at least `seconds`."""
    start = time.monotonic()
    for moment, action in [*sorted(events, key=lambda event: event[0]), (seconds, lambda: None)]:
        time.sleep(max(0, start + moment - time.monotonic()))
        action()


def calls_during(world, events, seconds):
    """The calls to GitHub's API. The time starts between two polls, so that neither end cuts one."""
    calls, before = world.github.calls, len(world.github.calls)
    world.until(lambda: calls[before:], "a poll")
    time.sleep(FAST / 2)
    before = len(calls)
    play(events, seconds)
    assert not (problems := world.call("daemon.status")["problems"]), problems
    return [call for call in calls[before:] if call.api != "git"]


def points(calls):
    return sum(call.cost for call in calls if call.api == "graphql")
