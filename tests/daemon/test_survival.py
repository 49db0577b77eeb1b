"""Agents outlive the daemon, and the next one carries on from wherever it died."""

import os
import signal

import pytest

from tests.daemon.jobs import SOLVE, Job, alive
from tests.world.script import bash, drip, gate, say, unsandboxed


def test_kill_9_with_fifteen_working(world, launch):
    world.configure(max_agents=15)
    go, over = world.root / "go", world.root / "over"
    jobs = [
        launch(drip(150, 0.02), bash(f"touch {over}-$FLEET_AGENT"), gate(go), say("end")) for _ in range(15)
    ]
    pids = [job.until("running")["pid"] for job in jobs]
    with world.connect() as connection:
        connection.call("events.subscribe", after=0)
        seen = [connection.event() for _ in range(300)]
    world.kill_daemon()
    world.until(lambda: len(list(world.root.glob("over-*"))) == 15, "all to work on with no daemon")
    assert [job["pid"] for job in jobs] == pids
    message = jobs[7].tell(say("got it"))
    go.touch()
    assert jobs[7].reply(message) == "got it"
    for job in jobs:
        job.until("waiting")
        assert job.output("text")[:-1] == [f"line {n}" for n in range(150)]
    everything = world.events()
    with world.connect() as connection:
        connection.call("events.subscribe", after=seen[-1]["seq"])
        seen += [connection.event() for _ in everything[300:]]
    assert seen == everything
    assert [event["seq"] for event in seen] == list(range(1, len(seen) + 1))


@pytest.mark.parametrize(
    ("call", "after"),
    [
        ("git-upload-pack", False),
        ("POST /acme/api.git/git-receive-pack", False),
        ("POST /acme/api.git/git-receive-pack", True),
        ("POST /repos/acme/api/pulls", True),
        ("POST /repos/acme/api/issues", True),
    ],
)
def test_a_kill_in_the_middle_of_a_call_doubles_nothing(world, github, repo, call, after):
    job = Job(world, repo, [bash("echo Note > .fleet/reply.md"), *SOLVE])
    with github.hold(call, after=after) as held:
        job.launch()
        held.wait()
        world.kill_daemon()
    job.until_parked()
    assert (len(repo.pulls), len(job.pr.comments), len(job.received())) == (1, 1, 1)
    assert repo.branches() == ["fleet/api-1", "main"]


def test_a_dead_daemons_setup_is_ended_before_it_is_repeated(world, launch):
    pids = world.root / "pids"
    world.configure(
        repos={"acme/api": {"setup": f"echo $$ >> {pids}; [ $(wc -l < {pids}) = 2 ] || sleep 999"}}
    )
    job = launch(*SOLVE)
    world.until(lambda: pids.exists() and pids.read_text())
    world.kill_daemon()
    job.until_parked()
    assert not alive(int(pids.read_text().split()[0]))


def test_a_request_made_with_no_daemon_is_answered_by_the_next(world, launch):
    job = launch(gate(world.root / "go"), unsandboxed("true"), *SOLVE).until_doing("Bash: until")
    world.call("daemon.stop")
    world.until(lambda: not world.socket_path.exists() and "stopped" in world.log())
    (world.root / "go").touch()
    world.until(lambda: all("fleetd" not in process.name() for process in world.processes()))
    job.until("waiting", "permission")
    job.call("approve")
    job.until_parked()


def test_an_agent_that_died_with_no_daemon_is_seen_as_dead(world, launch):
    world.configure(max_restarts=0)
    job = launch(gate(world.root / "never")).until_doing("Bash: until")
    pid = job["pid"]
    world.kill_daemon()
    os.killpg(pid, signal.SIGKILL)
    assert "was killed" in job.until("failed", "crashed")["now"]
    assert [process.pid for process in world.processes()] == [world.daemon_pid()]


def test_a_long_message_is_not_torn_by_the_daemons_death(world, launch):
    job = launch(gate(world.root / "go")).until_doing("Bash: until")
    pid = job["pid"]
    os.killpg(pid, signal.SIGSTOP)
    for text in ("a" * 500_000, "b" * 500_000):
        job.call("message", text=text)
    world.kill_daemon()
    world.start_daemon()
    os.killpg(pid, signal.SIGCONT)
    world.until(lambda: len(job.received()) == 3)
    assert [(text[0], len(text)) for text in job.received()[1:]] == [("a", 500_000), ("b", 500_000)]
    assert job["pid"] == pid


def test_a_clean_up_cut_off_is_finished(world, launch):
    began = world.root / "began"
    world.configure(repos={"acme/api": {"teardown": f"[ -e {began} ] || {{ touch {began}; sleep 999; }}"}})
    job = launch(say("hm"))
    job.until("waiting")
    job.call("stop")
    with world.connect() as connection:
        connection.send({"jsonrpc": "2.0", "id": 1, "method": "agent.cleanup"})
        world.until(began.exists)
        world.kill_daemon()
    world.until(lambda: job["cleaned"])
    assert [process.pid for process in world.processes()] == [world.daemon_pid()]
