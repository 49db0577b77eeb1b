"""Clean-up removes only what is safe elsewhere."""

import shutil

import pytest

from tests.daemon.jobs import SOLVE, alive, refusal
from tests.world.script import bash, gate, say


def test_after_a_squash_merge_everything_goes(world, repo, launch):
    pid, torn_down = world.root / "pid", world.root / "torn-down"
    scripts = {"setup": f"sleep 999 & echo $! > {pid}", "teardown": f"echo $FLEET_AGENT > {torn_down}"}
    world.configure(repos={"acme/api": scripts})
    job = launch(*SOLVE).until_parked()
    worktree = job.worktree
    job.pr.merge("squash")
    repo.commit("main", {"fix.txt": "changed since"})
    job.until("done")
    (plan,) = world.call("agent.cleanup", dry_run=True)
    assert f"worktree {worktree}" in plan["removes"]
    assert worktree.exists()
    assert alive(int(pid.read_text()))
    assert world.call("agent.cleanup") == [plan]
    assert not worktree.parent.exists()
    assert not alive(int(pid.read_text()))
    assert torn_down.read_text() == "api-1\n"
    assert repo.branches() == ["main"]
    assert world.call("agent.list") == []
    assert (job["cleaned"], job["state"], job["worktree"]) == (True, "done", None)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (SOLVE[0], "1 commit"),
        (bash("echo x > fix.txt"), "untracked"),
        (bash("echo x >> README.md"), "modified"),
    ],
)
def test_work_that_is_nowhere_else_is_kept_unless_forced_and_then_it_is_saved(world, launch, step, words):
    job = launch(step, gate(world.root / "never")).until_doing("Bash: until")
    assert world.call("agent.cleanup") == []
    assert "fleetctl stop" in job.clean()["error"]
    job.call("stop")
    worktree = job.worktree
    files = {path.name: path.read_text() for path in worktree.glob("[!.]*")}
    kept = job.clean()
    assert kept["kept"]
    assert words in kept["unsaved"][0]
    ref, (mirror,) = job.clean(force=True)["snapshot"], world.fleet_home.glob("data/mirrors/*/*/*.git")
    assert not worktree.exists()
    assert {name: world.git(mirror, "show", f"{ref}:{name}") for name in files} == {
        name: text.strip() for name, text in files.items()
    }


def test_a_stopped_agents_open_pull_request_keeps_its_branch(repo, launch):
    job = launch(*SOLVE).until_parked()
    job.call("stop")
    assert not job.clean()["kept"]
    assert (job.pr.state, repo.read("fleet/api-1", "fix.txt")) == ("OPEN", "fixed")
    assert "fleetctl launch acme/api#1" in refusal(job.call, "restart")


def test_a_failed_teardown_keeps_the_worktree(world, launch):
    world.configure(repos={"acme/api": {"teardown": "echo database is busy; false"}})
    job = launch(say("hm"))
    job.until("waiting")
    job.call("stop")
    assert "database is busy" in job.clean()["error"]
    assert job.worktree.exists()
    assert not job.clean(force=True)["kept"]


def test_when_github_cannot_confirm_the_work_it_stays(github, launch):
    job = launch(*SOLVE).until_parked()
    job.call("stop")
    github.down = True
    assert "cannot tell" in job.clean()["error"]


def test_a_worktree_that_was_deleted_by_hand(launch):
    job = launch(*SOLVE).until_parked()
    job.call("stop")
    shutil.rmtree(job.worktree)
    assert not job.clean()["kept"]


def test_a_cleaned_up_name_is_no_prefix_of_another(world, launch):
    job = launch(say("hm"))
    launch(say("hm"), number=12)
    job.clean(force=True)
    assert world.agent("api-1")["cleaned"]
