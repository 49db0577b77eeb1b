"""Slots, their order, and giving them up."""

from tests.daemon.jobs import SOLVE, Job
from tests.world.script import ask, bash, gate, say, unsandboxed


def most_at_once(world, prefix=""):
    holding, most = set(), 0
    for event in world.events(kind="state"):
        if event["agent"].startswith(prefix):
            (holding.add if event["state"] in ("launching", "running") else holding.discard)(event["agent"])
            most = max(most, len(holding))
    return most


def started(world):
    return [event["agent"] for event in world.events(kind="state") if event["state"] == "launching"]


def test_fifteen_at_once_under_a_cap_of_three_never_run_a_fourth(world, repo):
    world.configure(max_agents=3)
    (working := world.root / "working").mkdir()
    counts = world.root / "counts"
    count = bash(f"cd {working}; touch $FLEET_AGENT; sleep 0.1; ls | wc -l >> {counts}; rm $FLEET_AGENT")
    jobs = [Job(world, repo, [count, *SOLVE]) for _ in range(15)]
    with world.connect() as connection:
        for id, job in enumerate(jobs):
            connection.send(
                {"jsonrpc": "2.0", "id": id, "method": "agent.launch", "params": {"ref": job.issue.ref}}
            )
        for answer in [connection.receive() for _ in jobs]:
            jobs[answer["id"]].name = answer["result"]["name"]
    for job in jobs:
        job.until_parked()
    assert most_at_once(world) == 3
    assert max(map(int, counts.read_text().split())) <= 3
    assert started(world) == [job.name for job in jobs]
    assert len(repo.pulls) == 15


def test_a_full_repository_holds_up_no_other(world, github, launch):
    world.configure(repos={"acme/api": {"max_agents": 1}})
    first, second = launch(gate(world.root / "go"), *SOLVE), launch(*SOLVE)
    launch(*SOLVE, repo=github.repo("acme/web")).until_parked()
    assert (first["state"], second["state"], second["reason"]) == ("running", "queued", "slot")
    (world.root / "go").touch()
    second.until_parked()
    assert most_at_once(world, "api") == 1


def test_waking_goes_before_a_new_launch_and_a_raised_cap_counts_at_once(world, launch):
    world.configure(max_agents=1)
    parked = launch(*SOLVE).until_parked()
    launch(gate(world.root / "never")).until("running")
    new = launch(gate(world.root / "never"))
    parked.tell(gate(world.root / "never"))
    world.configure(max_agents=2)
    parked.until("running")
    assert new["state"] == "queued"


def test_an_agent_at_rest_keeps_its_process_until_the_slot_is_wanted(world, launch):
    world.configure(max_agents=1, park_after="1h")
    first = launch(*SOLVE).until_doing("waiting for review")
    pid = first["pid"]
    assert first.reply(first.tell(say("still here"))) == "still here"
    assert (first["state"], first["pid"]) == ("running", pid)
    launch(*SOLVE).until_doing("waiting for review")
    assert (first["state"], first["pid"]) == ("parked", None)


def test_unanswered_questions_do_not_hold_up_the_fleet(world, launch):
    world.configure(max_agents=1, park_after="1h", idle_after="500ms")
    waiting = [launch(ask("Which?")), launch(unsandboxed("true")), launch(say("What now?"))]
    launch(*SOLVE).until_doing("waiting for review")
    assert [(job["state"], job["reason"], job["pid"]) for job in waiting] == [
        ("waiting", "question", None),
        ("waiting", "permission", None),
        ("waiting", "question", None),
    ]


def test_an_issue_closed_in_the_queue_never_starts(world, launch):
    world.configure(max_agents=0, github={"poll_interval": "1h"})
    job = launch(*SOLVE)
    job.issue.close()
    world.kill_daemon()
    world.configure(max_agents=1)
    job.until("stopped", "issue_closed")
    assert job.received() == []
