"""From an issue to a merged pull request, and the conversation on the way, under the default permissions."""

import json

import pytest

from tests.daemon.jobs import SOLVE, alive
from tests.world.script import ask, bash, commit, gate, say, unsandboxed
from tests.world.scripted_agent import USAGE, USD


def assert_charged(job, model):
    agent, replies = job.status(), len(model.requests)
    assert agent["cost_usd"] == pytest.approx(USD * replies)
    assert agent["tokens"]["output"] == USAGE["output_tokens"] * replies


def until_running(job):
    """Until the command of `held` runs."""
    job.world.until(lambda: job["worktree"] and (job.worktree / ".fleet/held").exists(), "the command to run")


def held(world):
    """A command that runs until the file `go` is in the home."""
    return bash(f"touch .fleet/held; {gate(world.home / 'go')['input']['command']}")


def test_an_issue_becomes_a_merged_pull_request(world, model, repo, launch):
    assert world.daemon_pid() is None
    job = launch(unsandboxed("echo outside >> ~/log"), held(world), body="The orders page repeats rows.")

    assert job.asks() == {
        "kind": "permission",
        "text": "run outside the sandbox: echo outside >> ~/log",
        "rule": "Unsandboxed(echo outside >> ~/log)",
    }
    assert not (world.home / "log").exists()
    job.ctl("approve")
    until_running(job)
    assert (world.home / "log").read_text() == "outside\n"

    job.tell(*SOLVE)
    world.until(lambda: [event["status"] for event in job.events("message")].count("sent") == 2, "sending")
    (world.home / "go").touch()
    job.until_parked()
    assert [turn["text"] for turn in job.events("turn")] == ["ready"]
    assert (job.pr.title, job.pr.body) == ("Fix the thing", f"It was broken.\n\nCloses #{job.issue.number}")
    assert job.status()["pid"] is None

    before = len(model.requests)
    assert job.tell(commit("more.txt", "more"), say("Added more."), flags=["--wait"]) == "Added more."
    history = json.dumps(model.requests[before]["messages"])
    assert all(words in history for words in ("The orders page repeats rows.", "echo outside", "fix.txt"))
    world.until(lambda: repo.read(job["branch"], "more.txt"), "the second push")

    job.finish()
    assert (repo.read("main", "fix.txt"), repo.read("main", "more.txt")) == ("fixed", "more")
    assert repo.branches() == ["main"]
    assert_charged(job, model)


def test_an_approval_after_the_process_has_ended_holds_for_one_call(world, model, launch):
    world.configure(idle_after="1s")
    step = unsandboxed("echo outside >> ~/log")
    job = launch(step)
    job.asks()
    job.until_gone()
    world.configure(idle_after=None)

    world.script({"That is now approved": [step, step, say("Refused.")]})
    job.ctl("approve")
    world.until(lambda: (world.home / "log").exists(), "the approved command")
    job.until("waiting", "permission")
    job.ctl("deny", "Once is enough.")
    job.until("waiting", "question")
    assert (world.home / "log").read_text() == "outside\n"
    assert "Once is enough." in json.dumps(model.requests[-1]["messages"])
    assert_charged(job, model)


def test_a_message_answers_a_question(world, model, launch):
    world.configure(park_after="1h")
    job = launch(ask("Which database?", "postgres", "sqlite"), say("Understood."))
    assert job.asks() == {"kind": "question", "text": "Which database? [postgres / sqlite]", "rule": None}
    assert job.ctl("message", "The one in production", "--wait").stdout.strip() == "Understood."
    ((succeeded, answer),) = job.results()
    assert succeeded
    assert "The one in production" in answer


def test_an_interrupt_ends_the_command_and_the_message_is_taken(world, model, launch):
    job = launch(held(world))
    until_running(job)
    assert job.tell(*SOLVE, flags=["--interrupt", "--wait"]) == "ready"
    assert [turn["interrupted"] for turn in job.events("turn")] == [True, False]
    job.finish()
    assert_charged(job, model)


def test_the_agent_works_on_when_the_daemon_is_killed(world, model, launch):
    job = launch(held(world), *SOLVE)
    until_running(job)
    pid, worktree = job["pid"], job.worktree
    world.kill_daemon()
    (world.home / "go").touch()
    world.until(lambda: (worktree / ".fleet/pr.md").exists(), "the work to be done with no daemon")
    assert alive(pid)
    assert world.daemon_pid() is None

    job.ctl("wait", "--for", "parked")
    assert job.tell(say("Still here."), flags=["--wait"]) == "Still here."
    assert job.output("text") == ["ready", "Still here."]
    assert [succeeded for succeeded, _ in job.results()] == [True] * 3
    job.finish()
    assert_charged(job, model)
