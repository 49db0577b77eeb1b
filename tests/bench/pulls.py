"""A fleet with open pull requests, at the default intervals and under GitHub's real rate limit."""

import math
import random
import time

from fleetd.config.settings import GitHubSettings, RepoSettings
from tests.world import script
from tests.world.github.budget import Budget

FAST = GitHubSettings().ci_poll_interval.seconds
SLOW = GitHubSettings().poll_interval.seconds
GRACE = RepoSettings().ci_grace.seconds
JOBS = [f"test ({shard})" for shard in range(8)]
# A push takes longer the more branches the fake has, which would double the set-up of 500.
PER_REPO = 50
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
    """Pull requests with CI in the state `ci`, and parked agents whose next steps are `later`.

    The fake opens each pull request just as the daemon looks for one, and the daemon adopts it. Left to
    itself it would open one a second.
    """
    repos = [world.github.repo(f"acme/api{n}") for n in range(math.ceil(count / PER_REPO))]
    for repo in repos:
        repo.protect(reviews=1)
        repo.on_push = lambda pull: report(pull, ci)
    opened = []

    def open_first(call):
        if call.matches("query FindPr"):
            asked = call.json["variables"]
            repo = world.github.find(f"{asked['owner']}/{asked['name']}")
            opened.append(repo.open_pull(asked["branch"], author=world.github.login))

    world.script({SOLVE: [*HAND_OVER, *later]})
    world.configure(max_agents=None, park_after="0s")
    with world.github.hold(open_first), world.connect(timeout=600) as connection:
        refs = [repos[n % len(repos)].issue(body=SOLVE).ref for n in range(count)]
        for launched in connection.call("agent.launch_all", refs=refs):
            agent = connection.call("agent.wait", agent=launched["agent"]["name"], states=["parked"])
            assert agent["state"] == "parked", agent
        world.until(lambda: len(opened) == count, "the pull requests")
    world.configure(park_after=None)
    settle(world)
    return opened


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
