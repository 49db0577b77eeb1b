"""Budgets, a pause, and a machine that is short of disk or memory."""

import pytest

from tests.daemon.jobs import SOLVE, own_file, refusal
from tests.world.script import gate, say


@pytest.fixture
def price(launch):
    """What one reply of the model costs."""
    return launch(say("one")).until("waiting")["cost_usd"]


def test_an_agents_budget_cuts_its_turn_short_and_approve_grants_another(world, launch, price):
    world.configure(profiles={"claude": {"budget_usd": price * 1.5}})
    never = gate(world.root / "never")
    job = launch(SOLVE[0], never, SOLVE[1], never, say("ready"))
    assert "budget_usd" in job.until("waiting", "budget")["now"]
    world.until(lambda: job["pid"] is None)
    job.call("message", text="go on")
    world.kill_daemon()
    assert (job.until("waiting", "budget")["ask"]["kind"], len(job.received())) == ("retry", 1)
    job.call("approve")
    job.until_doing("another budget_usd")
    assert job["cost_usd"] == pytest.approx(4 * price)
    world.configure(profiles={"claude": {"budget_usd": None}})
    job.until_parked()


def test_the_days_budget_holds_the_whole_fleet(world, launch, price):
    world.configure(budget_usd_per_day=price * 2.5)
    jobs = [launch(gate(world.root / "never"), *SOLVE).until_doing("Bash") for _ in range(2)]
    for job in jobs:
        assert "today's" in job.until("waiting", "budget")["now"]
    queued = launch(*SOLVE)
    queued.until("queued", "budget")
    jobs[0].call("approve")
    jobs[0].until_parked()
    assert [job["reason"] for job in (jobs[1], queued)] == ["budget"] * 2
    assert [event["topic"] for event in world.events(kind="notice")] == ["budget"]
    world.kill_daemon()
    world.start_daemon(env={"TZ": "TOMORROW-23:59"})
    world.until(lambda: len(jobs[1].received()) == 2 and queued.received())


def test_a_pause_holds_turns_launches_and_merges_until_resume(world, repo, launch):
    world.configure(repos={"acme/api": {"ci_grace": "0s"}})
    green = launch(*own_file()).until_parked()
    working = launch(gate(world.root / "never"), *SOLVE).until_doing("Bash")
    world.call("fleet.pause")
    green.call("merge", auto=True), green.pr.check("test", "success")
    new = launch(*SOLVE)
    working.until("parked", "paused"), new.until("queued", "paused")
    world.kill_daemon()
    assert world.call("daemon.status")["paused"]
    assert green.let_polls_pass().pr.state == "OPEN"
    assert "paused" in refusal(green.call, "merge")
    assert [process.pid for process in world.processes()] == [world.daemon_pid()]
    world.call("fleet.resume")
    green.until("done"), new.until_parked(), working.until_told("pause")


@pytest.mark.parametrize("what", ["disk", "memory"])
def test_launches_queue_while_the_machine_is_short(world, launch, what):
    parked = launch(*SOLVE).until_parked()
    world.configure(**{f"min_free_{what}_gb": 1e9})
    job = launch(*SOLVE)
    job.until("queued", what)
    assert what in world.call("daemon.health")["problems"][0]
    assert parked.reply(parked.tell(say("awake"))) == "awake"
    world.configure(**{f"min_free_{what}_gb": 0})
    job.until_parked()
    assert world.call("daemon.health")["problems"] == []
