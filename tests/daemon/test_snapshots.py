"""Work is saved whenever an agent rests, comes back on request, and is cleared only when it is safe."""

import shutil

import pytest

from tests.daemon.jobs import SOLVE, fix, refusal
from tests.world.script import api_error, bash, flood, gate, raw, say

LOOSE = bash("echo staged > a.txt; git add a.txt; echo changed >> a.txt; echo new > b.txt")


def saved(world, job, path):
    (mirror,) = world.fleet_home.glob("data/mirrors/*/*/*.git")
    return world.git(mirror, "show", f"{world.until(lambda: job['snapshot'])}:{path}")


@pytest.mark.parametrize("how", ["rest", "failure", "stop"])
def test_a_snapshot_is_made_and_the_index_is_not_touched(world, launch, how):
    last = {"rest": say("hm"), "failure": api_error(400), "stop": gate(world.root / "never")}[how]
    job = launch(LOOSE, last)
    if how == "stop":
        job.until_doing("Bash: until").call("stop")
    job.until({"rest": "waiting", "failure": "failed", "stop": "stopped"}[how])
    assert saved(world, job, "b.txt") == "new"
    assert world.git(job.worktree, "status", "--short") == "AM a.txt\n?? b.txt"


def test_restore_after_a_forced_clean_up_and_the_agent_goes_on(world, launch):
    world.configure(repos={"acme/api": {"setup": "echo $FLEET_PORT > .fleet/set-up"}})
    job = launch(SOLVE[0], LOOSE, gate(world.root / "never"), *fix(1)[:1], *SOLVE[1:]).until_doing(
        "Bash: until"
    )
    assert "not overwritten" in refusal(job.call, "restore")
    job.clean(force=True)
    world.kill_daemon()
    assert (job.call("restore")["state"], job["cleaned"]) == ("stopped", False)
    assert world.git(job.worktree, "status", "--short") == "AM a.txt\n?? b.txt"
    assert world.git(job.worktree, "log", "-1", "--format=%s") == "Change fix.txt"
    job.call("restart")
    assert job.until_parked().repo.read(job["branch"], "b.txt") == "new\n"
    assert (job.worktree / ".fleet/set-up").read_text() == "20000\n"


@pytest.mark.parametrize("when", ["parked", "in a turn", "in part"])
def test_a_deleted_worktree_comes_back(world, repo, launch, when):
    job = launch(*SOLVE).until_parked()
    world.until(lambda: job["snapshot"])
    if when == "parked":
        shutil.rmtree(job.worktree.parent)
        job.call("message", text="go on")
    else:
        remains = '; mkdir -p "$PWD/.claude/x"; echo kept > "$PWD/late.txt"' if when == "in part" else ""
        job.tell(bash(f'rm -rf "$PWD"{remains}'), say("oops"))
    job.until_told("worktree was deleted")
    job.tell(*fix(1))
    world.until(lambda: repo.read("fleet/api-1", "fix.txt") == "try 1")
    assert repo.read("fleet/api-1", "README.md") == repo.read("main", "README.md")
    assert repo.read("fleet/api-1", "late.txt") == ("kept\n" if when == "in part" else None)
    assert repo.log("main..fleet/api-1") == ["Change fix.txt"] * 2


def test_a_long_parked_worktree_is_put_away_and_rebuilt_on_waking(world, repo, launch):
    log = world.root / "scripts"
    world.configure(
        repos={"acme/api": {"setup": f"echo setup >> {log}", "teardown": f"echo teardown >> {log}"}}
    )
    job = launch(*SOLVE, *fix(1)).until_parked()
    worktree = job.worktree

    def put_away():
        world.configure(retention={"parked": "200ms"})
        world.until(lambda: job["worktree"] is None and not worktree.exists())
        world.configure(retention={"parked": "7d"})

    put_away()
    job.pr.check("test", "failure", log="error: no")
    assert "error: no" in job.until_told("CI failed")
    assert job.until_parked().repo.read(job["branch"], "fix.txt") == "try 1"
    put_away()
    job.pr.merge()
    job.until("done")
    assert not job.clean()["kept"]
    assert log.read_text().split() == ["setup", "teardown"] * 2


def test_merged_work_old_events_and_run_files_are_cleared_but_no_other_work(world, launch):
    merged, stopped = (
        launch(*SOLVE).until_parked(),
        launch(LOOSE, gate(world.root / "never")).until_doing("until"),
    )
    stopped.call("stop"), merged.pr.merge(), merged.until("done")
    seq = world.call("daemon.status")["seq"]
    world.configure(retention={"merged": "200ms", "events": "200ms", "parked": "200ms"})
    world.until(
        lambda: merged["cleaned"] and len(world.events()) == 1 and not list(world.fleet_home.rglob("run-*"))
    )
    assert (stopped.worktree / "b.txt").exists()
    world.kill_daemon()
    assert world.call("events.subscribe", after=3)["after"] >= seq
    assert world.call("daemon.status")["seq"] > seq


def test_live_output_files_are_bounded(world, launch):
    job = launch(*[raw(b"x", 1_000_000)] * 40, flood(3), gate(world.root / "never")).until_doing(
        "Bash: until"
    )
    (output,) = world.fleet_home.rglob("out.jsonl")
    assert output.stat().st_size > 40e6
    assert output.stat().st_blocks * 512 < 18e6
    world.kill_daemon()
    job.reply(job.tell(say("still whole"), interrupt=True))
    assert (len(job.output("raw")), job.output("text")[-1]) == (40, "still whole")
    assert 0 < world.call("fleet.disk")["agents"][job.name] < world.call("fleet.disk")["state"] < 25e6


def test_a_name_that_can_be_restored_is_not_given_out_again(launch):
    job = launch(LOOSE, gate("never")).until_doing("Bash: until")
    job.clean(force=True)
    assert job.world.call("agent.launch", ref=job.issue.ref)["name"] == "api-1-2"
    job.call("restore")
    assert (job.worktree / "b.txt").exists()
