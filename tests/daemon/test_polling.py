"""One poller for the fleet: what it costs, and how it takes GitHub's limits."""

import pytest

from tests.daemon.jobs import SOLVE, fix
from tests.world.script import gate


def health(world):
    return world.call("daemon.status")["github"]


def test_details_are_read_only_on_a_change_that_matters(world, github, launch):
    github.advance(-60)  # a change of this very second is read twice
    jobs = [launch(*SOLVE).until_parked() for _ in range(3)]
    for job in jobs:
        job.pr.check("a", "queued"), job.pr.check("b", "queued")
    jobs[0].let_polls_pass()
    world.kill_daemon()
    before = len(github.calls)
    jobs[0].pr.check("a", "success")
    jobs[0].until_doing("1 of 2 done").let_polls_pass()
    assert all(call.matches("query Pulse") and call.cost <= 1 for call in github.calls[before:])
    assert health(world)["prs"] == 3


def test_a_batch_that_times_out_is_halved_and_everyone_is_still_served(world, github, launch):
    jobs = [launch(*SOLVE, *fix(1)).until_parked() for _ in range(5)]
    github.max_pulls = 2
    world.until(lambda: health(world)["batch"] == 2)
    for job in jobs:
        job.pr.close()
    for job in jobs:
        job.until("stopped", "pr_closed")
    assert [call.status for call in github.calls].count(502) == 1


@pytest.mark.parametrize(
    "kind", ["rate_limit", "rate_limit_code", "secondary", "secondary_429", "secondary_200"]
)
def test_every_kind_of_rate_limit_is_obeyed_and_shown(world, github, launch, kind):
    job = launch(*SOLVE).until_parked().let_polls_pass()
    limit = github.fail("query Pulse", kind, wait=None if kind == "rate_limit_code" else 600)
    world.until(lambda: limit.hits and "rate limit" in str(world.call("daemon.status")["problems"]))
    calls, shown = len(github.calls), world.call("daemon.status")["problems"]
    world.until(lambda: world.call("daemon.status")["problems"] != shown, "the wait to count down")
    assert (len(github.calls), job["state"]) == (calls, "parked")


def test_polling_resumes_when_the_limit_ends(github, launch):
    job = launch(*SOLVE).until_parked()
    github.fail("query Pulse", "secondary", wait=1)
    job.pr.merge()
    job.until("done")


def test_it_keeps_to_its_share_of_the_budget_and_the_operator_can_still_launch(world, github, launch):
    github.budgets["graphql"].limit = 64
    job = launch(*SOLVE).until_parked()
    for words in ("polling is slowed", "keeping to its quarter"):
        world.until(lambda words=words: words in str(world.call("daemon.status")["problems"]), words)
    assert health(world)["budget"] == 16
    assert sum(call.cost for name in ("Pulse", "Detail") for call in github.calls_to(f"query {name}")) <= 16
    launch(*SOLVE).until_parked()
    assert job["state"] == "parked"


@pytest.mark.parametrize("kind", [500, 401, "drop", "garbage", "no_data", "null_data"])
def test_a_failed_answer_changes_nothing_and_stops_no_agent(world, github, launch, kind):
    parked, working = launch(*SOLVE).until_parked(), launch(gate(world.root / "never")).until_doing("Bash")
    parked.pr.check("test", "in_progress")
    parked.until("parked", "ci")
    fault = github.fail("query Pulse", kind, times=None)
    world.until(lambda: fault.hits > 2 and world.call("daemon.status")["problems"])
    assert (parked["pr"]["ci"], working["state"]) == ("pending", "running")
    fault.clear()
    world.until(lambda: not world.call("daemon.status")["problems"])
