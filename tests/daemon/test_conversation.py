"""Messages, permissions, questions, silence and cost."""

import os
import shutil
import signal

import psutil
import pytest

from tests.daemon.jobs import SOLVE, alive, refusal
from tests.world import scripted_agent
from tests.world.script import api_error, ask, background, bash, gate, raw, say, stall, unsandboxed


def test_a_message_in_mid_turn_gets_its_receipt_and_its_reply(world, launch):
    job = launch(gate(world.root / "go")).until_doing("Bash: until")
    message = job.tell(say("noted"))
    (world.root / "go").touch()
    assert job.reply(message) == "noted"
    statuses = [event["status"] for event in job.events("message") if event["id"] == message["id"]]
    assert statuses == ["queued", "sent", "delivered"]


def test_large_messages_arrive_whole_and_in_order(world, launch):
    job = launch(gate(world.root / "go")).until_doing("Bash: until")
    texts = [f"{n} " + "é" * size for n, size in enumerate((300_000, 1, 490_000, 5000, 1))]
    for text in texts:
        job.call("message", text=text)
    world.until(lambda: len(job.received()) == 6)
    assert job.received()[1:] == texts
    assert "the limit is 500000" in refusal(job.call, "message", text="x" * 500_001)
    assert "empty" in refusal(job.call, "message", text=" \n")


def test_interrupt_ends_the_turn_first(world, launch):
    job = launch(gate(world.root / "never")).until_doing("Bash: until")
    assert job.reply(job.tell(say("changing course"), interrupt=True)) == "changing course"
    assert [turn["interrupted"] for turn in job.events("turn")] == [True, False]


def test_a_message_to_a_queued_agent_follows_its_prompt(world, launch):
    world.configure(max_agents=0)
    job = launch(*SOLVE)
    job.call("message", text="also this")
    world.configure(max_agents=1)
    world.until(lambda: len(job.received()) == 2)
    assert job.received()[1] == "also this"


def test_approve_and_deny(world, launch):
    job = launch(unsandboxed("touch .fleet/one"), unsandboxed("touch .fleet/two"), say("over"))
    waiting = job.until("waiting", "permission")
    assert waiting["now"] == "wants to run outside the sandbox: touch .fleet/one"
    assert waiting["ask"]["kind"] == "permission"
    job.call("approve")
    job.until_doing(".fleet/two").call("deny", text="not that")
    job.until("waiting", "question")
    assert [(job.worktree / ".fleet" / name).exists() for name in ("one", "two")] == [True, False]
    assert "not that" in job.output("error")[0]
    assert "nothing to approve" in refusal(job.call, "approve")


def test_always_clears_every_match_in_the_repository_and_is_remembered(world, github, launch):
    steps = (unsandboxed("echo db"), say("through"))
    jobs = [launch(*steps), launch(*steps)]
    others = [
        launch(unsandboxed("echo db; rm x")),
        launch(*steps, repo=github.repo("acme/web")),
        launch(*steps, author="outsider"),
    ]
    for job in jobs + others:
        job.until("waiting", "permission")
    approval = jobs[0].call("approve", always=True)
    assert [agent["name"] for agent in approval["agents"]] == [job.name for job in jobs]
    world.kill_daemon()
    for job in [*jobs, later := launch(*steps)]:
        assert job.until("waiting", "question")["last_words"] == "through"
    assert "permission" not in [event["reason"] for event in later.events("state")]
    assert [job["reason"] for job in others] == ["permission"] * 3
    assert world.call("repo.revoke", repo="ACME/api", rule=approval["rule"])["rules"] == []
    launch(*steps).until("waiting", "permission")


def test_an_approval_after_the_process_is_gone_holds_for_one_use(world, launch):
    world.configure(idle_after="300ms")
    command = unsandboxed("echo ran >> .fleet/log")
    job = launch(command, command, command)
    world.until(lambda: job["state"] == "waiting" and job["pid"] is None)
    world.configure(idle_after="5m")
    job.call("approve")
    world.until(lambda: job["reason"] == "permission" and job["pid"])
    assert (job.worktree / ".fleet/log").read_text() == "ran\n"
    assert "now approved" in job.received()[1]


@pytest.mark.parametrize("park_after", ["1h", "0s"])
def test_a_message_answers_a_question(world, launch, park_after):
    world.configure(park_after=park_after)
    job = launch(ask("Which database?", "pg", "sqlite"), say("thanks"))
    assert "Which database? [pg / sqlite]" in job.until("waiting", "question")["ask"]["text"]
    world.until(lambda: (job["pid"] is None) == (park_after == "0s"))
    assert job.reply(job.call("message", text="sqlite it is")) == "thanks"
    assert "sqlite it is" in "".join(job.output("result") + job.received())


def test_silence_is_idle_then_stuck_then_nudged_once_then_waiting(world, launch):
    world.configure(idle_after="500ms", stuck_after="1s", templates={"nudge": "Hello? [script 0]"})
    job = launch(stall(world.root / "never"))
    world.until(lambda: job["reason"] == "stuck" and job["pid"] is None)
    assert job.states()[-4:] == ["running", "idle", "stuck", "waiting"]
    assert job.received()[1:] == ["Hello? [script 0]"]
    world.configure(idle_after="5m", stuck_after="10m")
    job.tell(*SOLVE)
    job.until_parked()


def test_an_idle_agent_that_speaks_is_running_again(world, launch):
    world.configure(idle_after="300ms")
    job = launch(stall(world.root / "go"), gate(world.root / "never"))
    job.until("idle")
    (world.root / "go").touch()
    job.until("running")


def test_a_running_tool_is_not_silence_until_the_tool_timeout(world, launch):
    world.configure(idle_after="1s", stuck_after="1s")
    job = launch(bash("sleep 2"), gate(world.root / "never"), say("recovered")).until_doing("Bash: until")
    assert job.states()[-1:] == ["running"]
    assert "stuck" not in job.states()
    world.configure(tool_timeout="1s")
    assert job.until("waiting", "question")["last_words"] == "recovered"
    assert "stuck" in job.states()


def test_background_work_delays_the_rest_but_not_for_ever(world, launch):
    job = launch(background("sleep 999"), *SOLVE).until_doing("background work")
    assert job["pr"] is None
    world.configure(idle_after="200ms")
    job.until_parked()
    assert [process.pid for process in world.processes()] == [world.daemon_pid()]


def test_stop_ends_every_process_and_restart_keeps_the_conversation(world, launch):
    pid = world.root / "pid"
    escape = bash(f"setsid sh -c 'echo $$ > {pid}; trap \"\" HUP; exec sleep 999' >/dev/null 2>&1 &")
    job = launch(escape, gate(world.root / "never"), *SOLVE).until_doing("Bash: until")
    world.until(lambda: pid.exists() and pid.read_text())
    stopped = job.call("stop")
    assert (stopped["state"], stopped["pid"]) == ("stopped", None)
    assert not alive(int(pid.read_text()))
    assert "fleetctl restart" in refusal(job.call, "message", text="hello")
    job.call("restart")
    assert "was restarted" in job.until_parked().received()[1]
    job.call("restart", fresh=True)
    world.until(lambda: len(job.received()) == 3)
    assert "An earlier session" in job.received()[2]


def test_a_lost_conversation_starts_again_with_the_prompt(world, launch):
    job = launch(*SOLVE).until_parked()
    shutil.rmtree(world.home / scripted_agent.SESSIONS)
    job.call("message", text="one more thing")
    world.until(lambda: len(job.received()) == 2)
    prompt, message = job.received()
    assert "An earlier session" in prompt
    assert message == "one more thing"


def test_an_api_error_fails_the_agent_with_the_cause(launch):
    job = launch(SOLVE[0], api_error(400))
    assert "400" in job.until("failed", "turn_error")["now"]
    assert (job.worktree / "fix.txt").exists()


def test_cost_is_right_across_parking_a_stop_and_a_kill(world, launch):
    job = launch(say("one"))
    each = job.until("waiting")["cost_usd"]
    tokens = job["tokens"]["output"]

    def replies():
        assert job["tokens"]["output"] / tokens == pytest.approx(job["cost_usd"] / each)
        return round(job["cost_usd"] / each, 3)

    world.until(lambda: job["pid"] is None)
    job.reply(job.tell(say("two")))
    assert replies() == 2
    job.tell(gate(world.root / "never"), gate(world.root / "never"), say("five"))
    job.until_doing("Bash: until").call("stop")
    assert replies() == 3
    job.call("restart")
    job.until_doing("Bash: until")
    world.until(lambda: job["cost_usd"] > 3.5 * each, "the cost to be read in mid-turn")
    os.kill(psutil.Process(job["pid"]).children()[0].pid, signal.SIGKILL)
    job.until("waiting")
    assert replies() == 5


def test_odd_output_lines_lose_nothing(launch):
    huge = b'{"type":"assistant","message":{"content":[{"type":"text","text":"%b"}]}}' % (b"y" * 200_000)
    odd = [raw(b"x", 10_000_000), raw(b"not json"), raw(b"caf\xe9 \xff"), raw(b'{"type":"new"}'), raw(huge)]
    job = launch(*odd, *SOLVE).until_parked()
    long, *rest = job.output("raw")
    assert "9996000 characters left out" in long
    assert rest == ["not json", "caf\ufffd \ufffd"]
    assert [text[:3] for text in job.output("text")] == ["yyy", "rea"]
