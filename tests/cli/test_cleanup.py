"""`cleanup` and `restore`."""

from pathlib import Path

from tests.cli.rig import rows


def stopped_with_a_draft(world, fleet):
    name = fleet.agent("DIRTY")
    draft = Path(world.agent(name)["worktree"], "notes.txt")
    world.until(draft.exists, "the draft")
    world.call("agent.stop", agent=name)
    return name, draft


def test_without_a_terminal_it_acts_and_keeps_unsaved_work(world, fleet):
    done = fleet.agent("REPORT", "done")
    worktree = Path(world.agent(done)["worktree"])
    dirty, draft = stopped_with_a_draft(world, fleet)
    assert [done, "would remove", f"worktree {worktree}"] in rows(world.ctl("cleanup", "--dry-run").stdout)
    assert worktree.exists()

    swept = world.ctl("cleanup")
    assert [done, "removed", f"worktree {worktree}"] in rows(swept.stdout) and not worktree.exists()
    assert f"fleetctl cleanup {dirty} --force" in swept.stderr
    assert f"fleetctl restore {dirty}" in swept.stderr and f"restore {done}" not in swept.stderr
    named = world.ctl("cleanup", dirty, check=False)
    assert named.returncode == 1 and named.stderr.startswith(f"error: {dirty} has ") and draft.exists()
    assert [agent["name"] for agent in world.ctl_json("status")] == [dirty]
    assert len(world.ctl_json("status", "--all")) == 2

    assert "\tsaved\trefs/snapshots/" in world.ctl("cleanup", dirty, "--force").stdout
    assert not draft.exists()
    assert world.ctl_json("cleanup") == []


def test_restore_undoes_a_forced_cleanup(world, fleet):
    name, draft = stopped_with_a_draft(world, fleet)
    refused = world.ctl("restore", name, check=False)
    assert (refused.returncode, refused.stdout) == (1, "") and "not overwritten" in refused.stderr
    forms = {
        lambda: world.ctl("restore", name).stdout: f"{draft.parent}\n",
        lambda: fleet.on_terminal("restore", name): (0, f"{draft.parent}\n"),
        lambda: world.ctl_json("restore", name)["worktree"]: str(draft.parent),
    }
    for restore, printed in forms.items():
        assert f"fleetctl restore {name}" in world.ctl("cleanup", name, "--force").stderr
        assert dict(rows(world.ctl("status", name).stdout))["snapshot"].startswith("refs/snapshots/")
        assert not draft.exists()
        assert restore() == printed and draft.read_text() == "draft\n"


def test_a_live_agent_is_an_error(world, fleet):
    done = world.ctl("cleanup", fleet.agent("WORK"), check=False)
    assert done.returncode == 1 and "fleetctl stop api-1" in done.stderr


def test_a_terminal_asks_first(world, fleet):
    name = fleet.agent("REPORT", "done")
    code, shown = fleet.on_terminal("cleanup", keys="\n")
    assert code == 1 and "would remove" in shown and not world.agent(name)["cleaned"]
    code, shown = fleet.on_terminal("cleanup", "--yes")
    assert code == 0 and "[y/N]" not in shown and world.agent(name)["cleaned"]


def test_only_the_agents_that_were_shown_go(world, fleet):
    shown = fleet.agent("REPORT", "done")
    screen = fleet.screen("cleanup")
    screen.until("Clean up 1 agent?")
    later = fleet.agent("REPORT", "done")
    screen.tmux("send-keys", "y", "Enter")
    screen.until("exit code 0")
    assert world.agent(shown)["cleaned"] and not world.agent(later)["cleaned"]
