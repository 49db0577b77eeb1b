"""Crashes, usage limits, provider errors and lost logins: an agent goes on by itself, or says why not."""

import time

import pytest

from tests.daemon.jobs import SOLVE
from tests.world import processes
from tests.world.script import api_error, crash, gate, login_expired, say, usage_limit, windows


def notices(world):
    return [event["topic"] for event in world.events(kind="notice")]


def test_a_crash_resumes_the_conversation(launch):
    job = launch(SOLVE[0], crash(1, "out of memory"), *SOLVE[1:]).until_parked()
    assert "cut short by a crash" in job.received()[1]
    assert ("parked", "crashed") in [(event["state"], event["reason"]) for event in job.events("state")]


def test_a_reboot(world, launch):
    job = launch(gate(world.root / "never"), *SOLVE).until_doing("Bash: until")
    world.kill_daemon()
    processes.kill(sorted(world.processes(), key=lambda process: process.pid))
    assert len(job.until_parked().received()) == 2


def test_the_pause_doubles_and_the_cap_survives_a_restart_of_the_daemon(world, launch):
    world.configure(max_restarts=2, retry_after="1s")
    job = launch(SOLVE[0], *[crash(3, "bad state")] * 5)
    pauses = []
    for runs in (1, 2):
        world.until(lambda runs=runs: len(job.received()) == runs)
        parked = job.until("parked", "crashed")
        pauses.append(round(parked["resumes_at"] - parked["changed_at"]))
        world.kill_daemon()
        world.start_daemon()
    assert job.until("failed", "crashed")["now"].endswith("status 3: bad state (3 crashes in a row)")
    assert (pauses, len(job.received())) == ([1, 2], 3)


def test_a_usage_limit_parks_its_agents_queues_launches_and_all_go_on_at_the_reset(world, launch):
    reset, go, lifted = int(time.time()) + 5, world.root / "go", world.root / "lifted"
    jobs = [launch(gate(go), usage_limit(reset, until=lifted), *SOLVE).until_doing("Bash") for _ in range(2)]
    go.touch()
    for job in jobs:
        parked = job.until("parked", "limit")
        assert (parked["pid"], parked["resumes_at"]) == (None, reset)
    lifted.touch()
    jobs.append(launch(*SOLVE))
    jobs[2].until("queued", "limit")
    assert "reads it later" in jobs[0].call("message", text="hello")["note"]
    world.kill_daemon()
    for job in jobs:
        world.until(lambda job=job: job["pr"])
        assert job.events("pr")[0]["at"] >= reset
    assert notices(world) == ["limit", "resumed"]


def test_another_profile_is_not_held(world, repo, launch):
    world.configure(profiles={"other": world.settings["profiles"]["claude"]})
    launch(usage_limit(int(time.time()) + 3600)).until("parked", "limit")
    job = launch(*SOLVE)
    job.call("stop")
    job.launch(profile="other").until_parked()


@pytest.mark.parametrize(
    ("error", "reason"),
    [(lambda **k: usage_limit(None, **k), "limit"), (lambda **k: api_error(529, **k), "cooloff")],
)
def test_with_no_reset_time_one_agent_at_a_time_tries(world, launch, error, reason):
    go, over = world.root / "go", world.root / "over"
    jobs = [launch(gate(go), error(until=over), *SOLVE).until_doing("Bash") for _ in range(3)]
    go.touch()
    world.until(lambda: all(len(job.received()) > 1 for job in jobs), "each to have had a try")
    over.touch()
    for job in jobs:
        world.until(lambda job=job: job["pr"])
    assert notices(world) == [reason, "resumed"]


def test_an_expired_login_is_one_notice_and_a_new_login_ends_it(world, launch):
    world.configure(retry_after="1h")
    go, login = world.root / "go", world.home / ".claude/.credentials.json"
    jobs = [launch(gate(go), login_expired(until=login), *SOLVE).until_doing("Bash") for _ in range(3)]
    go.touch()
    for job in jobs:
        job.until("parked", "login")
    assert "needs a new login" in world.call("daemon.health")["problems"][0]
    login.parent.mkdir(exist_ok=True)
    login.write_text("{}")
    for job in jobs:
        world.until(lambda job=job: job["pr"])
    assert (notices(world), world.call("daemon.health")["problems"]) == (["login", "resumed"], [])


def test_resume_tries_at_once(world, launch):
    job = launch(usage_limit(int(time.time()) + 3600, until=world.root / "paid"), *SOLVE)
    job.until("parked", "limit")
    (world.root / "paid").touch()
    world.call("fleet.resume")
    world.until(lambda: job["pr"])


@pytest.mark.parametrize("step", [api_error(400), crash(1, "gateway says 400")])
def test_configured_patterns(world, launch, step):
    world.configure(retry_after="1h", profiles={"claude": {"limit_patterns": [r"\b400\b"]}})
    launch(step).until("parked", "limit")


def test_launches_hold_back_above_a_share_of_a_window(world, launch):
    world.configure(profiles={"claude": {"hold_above": 0.8}})
    first = launch(windows(five_hour=0.85, resets_at=int(time.time()) + 3600), *SOLVE).until_parked()
    second = launch(*SOLVE)
    assert "hold_above (80%)" in second.until("queued", "limit")["now"]
    assert first.reply(first.tell(say("begun work goes on"))) == "begun work goes on"
    (profile,) = world.call("fleet.usage")["profiles"]
    assert [(window["name"], window["used"]) for window in profile["windows"]] == [("five_hour", 0.85)]
    assert profile["held"] == "hold_above"
    world.configure(profiles={"claude": {"hold_above": 0.9}})
    second.until_parked()


def test_a_hold_does_not_outlive_its_agents_and_resume_forgets_old_windows(world, launch):
    world.configure(retry_after="1h", profiles={"claude": {"hold_above": 0.8}})
    job = launch(windows(five_hour=0.9), SOLVE[0], login_expired())
    job.until("parked", "login")
    job.call("stop")
    world.until(lambda: not world.call("daemon.health")["problems"])
    job = launch(*SOLVE)
    job.until("queued", "limit")
    world.call("fleet.resume")
    job.until_parked()


def test_a_refused_github_token_is_one_notice(world, github, launch):
    launch(*SOLVE).until_parked()
    refused = github.fail("query Pulse", 401, times=None)
    world.until(lambda: refused.hits > 3)
    assert (notices(world), len(world.call("daemon.health")["problems"])) == (["login"], 1)
