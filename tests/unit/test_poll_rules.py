"""Who is polled when, on a clock of the test's own."""

from collections import defaultdict
from itertools import pairwise

from fleetd.config.settings import Config
from fleetd.core import polling
from fleetd.core.agent import Agent, Issue
from fleetd.core.change import Change, Pr


def fleet(pending=0, quiet=0, without_pr=0):
    names = dict.fromkeys(("key", "name", "profile", "driver", "branch", "root", "worktree"), "x")
    issue = Issue(id="i", repo="acme/api", repo_url="", number=1, title="", can_push=True, trusted=True)
    for id, ci in enumerate(["pending"] * pending + ["passing"] * quiet + [None] * without_pr):
        pr = ci and Pr("p", 2, "", "open", False, "sha", ci)
        yield Agent(
            id=id, issue=issue, change=Change(key="", branch="", base="", pr=pr, pr_pulse=""), **names
        )


def an_hour(agents):
    """The number of calls, and the longest gap between two looks by kind of agent."""
    agents, seen, calls = list(agents), defaultdict(lambda: [0]), 0
    for now in range(5, 3601, 5):
        ages = {agent.id: now - seen[agent.id][-1] for agent in agents}
        chosen = polling.choose(agents, ages, Config(), 1e6 + now, polling.MAX_PRS)
        assert len(chosen) + sum(agent.change.open for agent in chosen) < 150, "more than one point"
        calls += bool(chosen)
        for agent in chosen:
            seen[agent.id].append(now)
    gaps = defaultdict(int)
    for agent in agents:
        kind = agent.change.pr and agent.change.pr.ci
        gaps[kind] = max(gaps[kind], *(b - a for a, b in pairwise([*seen[agent.id], 3600])))
    return calls, gaps


def test_up_to_fifty_pull_requests_keep_their_intervals():
    calls, gaps = an_hour(fleet(pending=20, quiet=30, without_pr=100))
    assert (calls, gaps["pending"]) == (720, 5)
    assert max(gaps.values()) <= 15
    assert an_hour(fleet(quiet=50)) == (240, {"passing": 15})
    assert an_hour(fleet(without_pr=100)) == (240, {None: 15})


def test_past_that_the_quiet_ones_stretch_first_and_nobody_starves():
    calls, gaps = an_hour(fleet(pending=40, quiet=460))
    assert (calls, gaps["pending"], gaps["passing"]) == (720, 5, 230)
    calls, gaps = an_hour(fleet(pending=400, quiet=100))
    assert (calls, gaps["pending"], gaps["passing"]) == (720, 50, 60)
