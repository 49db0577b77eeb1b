"""Snapshots at every rest, and rebuilding, shelving and sweeping."""

import os
import resource
import shutil
import time
from dataclasses import replace

import pytest

from fleetd.protocol.errors import FleetError, TransientError
from fleetd.workspace.checkout import Author
from fleetd.workspace.files import disk_use
from fleetd.workspace.git import Git

pytestmark = pytest.mark.anyio

AUTHOR = Author("Operator", "operator@example.invalid")
COMMIT = "echo new > new; git add new; git commit -qm New"
BUSY = f"""{COMMIT}; git switch -c side; echo side > a.py; git commit -qam Side; git tag own; git switch -
    for n in old new; do echo $n > a.py; git stash push -m $n; done
    echo staged > b.py; git add b.py; echo modified > b.py; rm a.py; ln -s b.py link
    echo x > "$(printf 'caf\\351')"; echo '*.bin filter=lfs' > .gitattributes; echo large > c.bin
    echo Title > .fleet/pr.md; git init in; echo nested > in/x
    cd lib; git switch -c mine; {COMMIT}; echo inner > lib.py"""
STATE = """for folder in . lib in; do (cd $folder; git status --porcelain; git symbolic-ref HEAD
    git for-each-ref refs/heads/fleet refs/heads/side refs/heads/mine refs/tags
    git stash list; git diff; git diff --cached); done
    cat c.bin in/x .fleet/pr.md; readlink link"""


@pytest.fixture
def rebuild(remote):
    def rebuild(workspace, checkout=None, copy=()):
        return workspace.rebuild(remote=remote, author=AUTHOR, checkout=checkout, copy=copy)

    return rebuild


@pytest.mark.parametrize("loss", ["remove", "shelve", "root", "worktree", "git_dir"])
async def test_a_workspace_comes_back_as_it_was(library, launch, rebuild, loss):
    agent = await launch()
    workspace = agent.workspace
    agent.sh(BUSY)
    before = agent.sh(STATE)
    ref = await workspace.snapshot()
    with pytest.raises(FleetError, match="still there"):
        await rebuild(workspace)
    if loss in ("remove", "shelve"):
        await getattr(workspace, loss)()
    else:
        shutil.rmtree(getattr(workspace, loss))
    assert not workspace.exists()
    assert await workspace.snapshot() == ref
    assert await rebuild(workspace) == []
    assert workspace.exists()
    assert agent.sh(STATE) == before


async def test_one_ref_holds_every_state_and_no_change_makes_nothing(world, mirror, agent, workspace):
    agent.sh("echo first > x; git init in; touch in/x")
    ref = await workspace.snapshot()
    first, objects = await mirror.resolve(ref), set(mirror.path.glob("objects/*/*"))
    await workspace.snapshot()
    assert (await mirror.resolve(ref), set(mirror.path.glob("objects/*/*"))) == (first, objects)
    agent.sh("rm x")
    await workspace.snapshot()
    assert list(await mirror.refs("refs/snapshots")) == [ref]
    assert await mirror.resolve(ref) != first and await mirror.is_ancestor(first, ref)


@pytest.mark.parametrize("loss", ["root", "worktree", "git_dir"])
async def test_what_is_newer_than_the_snapshot_is_kept(agent, workspace, rebuild, loss):
    agent.sh("echo draft > new; echo notes > notes")
    await workspace.snapshot()
    agent.sh(COMMIT)
    tip = agent.sh("git rev-parse HEAD") if loss == "worktree" else (await workspace.inspect()).tip
    shutil.rmtree(getattr(workspace, loss))
    await rebuild(workspace)
    assert agent.sh("git rev-parse HEAD; git status --porcelain; cat new") == f"{tip}\n?? notes\nnew"


async def test_with_no_snapshot_it_starts_from_the_tip_or_the_base(repo, agent, workspace, rebuild):
    shutil.rmtree(workspace.root)
    with pytest.raises(FleetError, match="nothing to save"):
        await workspace.snapshot()
    assert await rebuild(workspace) == ["there was no snapshot, so the worktree was made from main"]
    assert agent.sh("git rev-parse HEAD") == repo.sha()
    tip = await agent.commit({"c": "c"})
    shutil.rmtree(workspace.root)
    assert "last known commit" in (await rebuild(workspace))[0]
    assert agent.sh("git rev-parse HEAD; git status --porcelain") == tip


async def test_a_shelved_workspace_keeps_what_the_mirror_knows(world, repo, mirror, remote, launch, rebuild):
    (env := world.checkout(repo) / ".env").write_text("API_KEY=first-s3cret-value")
    agent = await launch(checkout=env.parent, copy=[".env"])
    workspace = agent.workspace
    tip = await agent.commit({"c": "first-s3cret-value"})
    await workspace.push(remote, tip, "work", None)
    await workspace.take_in(remote, "work", tip, tip)
    agent.sh("echo 1 > a.py; git stash; echo 2 > a.py; git add a.py; rm b.py; touch x")
    unsaved = await workspace.unsaved(remote, [])
    await workspace.shelve()
    assert not workspace.root.exists()
    assert await workspace.unsaved(remote, []) == unsaved
    env.write_text("API_KEY=second-s3cret-value")
    await rebuild(workspace, env.parent, [".env"])
    assert agent.sh("git rev-parse origin/work; cat .env") == f"{tip}\n{env.read_text()}"
    assert (await workspace.risks(tip, None)).secrets == ("c",)
    await workspace.shelve()
    await workspace.remove()
    assert not await mirror.refs("refs/agents")


async def test_a_rebase_under_way_is_not_shelved_and_is_noted(repo, remote, agent, workspace, rebuild):
    tip = await agent.commit({"a.py": "ours\n"})
    repo.commit("main", {"a.py": "theirs\n"})
    await workspace.refresh(remote)
    agent.sh("! git rebase origin/main")
    with pytest.raises(FleetError, match="a rebase under way"):
        await workspace.shelve()
    await workspace.remove()
    assert "a rebase under way" in (await rebuild(workspace))[0]
    assert agent.sh("git rev-parse fleet/api-1 HEAD; head -c7 a.py") == f"{tip}\n{repo.sha()}\n<<<<<<<"


async def test_what_cannot_come_back_is_noted(repo, library, launch, rebuild):
    agent = await launch()
    agent.sh(
        f"""{COMMIT}; git clone -q . clean; git clone -q --depth 1 "file://$PWD" shallow; echo x > shallow/x
        cd lib; git switch -c side; {COMMIT}; cd ..; git submodule deinit -f lib"""
    )
    await agent.workspace.snapshot()
    await agent.workspace.remove()
    clean, shallow, removed = await rebuild(agent.workspace)
    assert "clone it again" in clean and "only the files in shallow" in shallow
    assert await agent.workspace.mirror.text("show", f"{removed.split()[-1]}:new") == "new"
    assert agent.sh("cat shallow/x") == "x"


async def test_a_rebuild_runs_no_filter_that_the_agent_named(world, agent, workspace, rebuild):
    await agent.commit({".gitattributes": "* filter=own\n"})
    agent.sh("git config --global filter.own.smudge 'touch ~/ran; cat'")
    await workspace.shelve()
    await rebuild(workspace)
    assert (agent.tree / ".gitattributes").exists() and not (world.home / "ran").exists()


async def test_a_large_file_is_saved_only_before_the_daemon_deletes_it(mirror, agent, workspace, rebuild):
    agent.sh("truncate -s 21M dump")
    assert "dump" not in await mirror.text("ls-tree", await workspace.snapshot())
    await workspace.remove()
    await rebuild(workspace)
    assert (agent.tree / "dump").stat().st_size == 21 << 20


@pytest.mark.parametrize(
    ("script", "landed"),
    [
        ("true", {}),
        ("echo x > x", {"x": "x\n"}),
        ("echo x > a.py; git add a.py; git restore -s HEAD a.py", {"a.py": "x\n"}),
        ("echo x > a.py; git stash", {"a.py": "x\n"}),
        ("echo x > x; git stash -u", {"x": "x\n"}),
        (f"git switch -c side; {COMMIT}; git switch -", {"new": "new\n"}),
    ],
)
async def test_a_snapshot_is_swept_once_it_is_old_and_all_on_the_base(
    github, repo, mirror, remote, agent, workspace, script, landed
):
    tip = await agent.commit({"c": "c"})
    await workspace.push(remote, tip, "work", None)
    agent.sh(script)
    ref = await workspace.snapshot()
    await workspace.remove()
    later = time.time() + 25 * 3600
    repo.git.merge("main", tip, "squash", "Merge")
    assert await mirror.sweep(later) == []
    await mirror.fetch(remote, "main")
    if landed:
        assert await mirror.sweep(later) == []
        repo.commit("main", landed)
        await mirror.fetch(remote, "main")
    github.down = True
    assert await mirror.sweep(time.time()) == await mirror.sweep(0) == await mirror.sweep(later, {ref}) == []
    assert await mirror.sweep(later) == [ref]
    assert not await mirror.refs("refs/snapshots")


async def test_a_hung_git_is_a_passing_failure(monkeypatch, world, mirror, agent, workspace):
    (folder := world.root / "hanging").mkdir()
    (folder / "git").write_text(
        f'#!/bin/sh\n[ "$3" != status ] || exec sleep 60\nexec {shutil.which("git")} "$@"'
    )
    (folder / "git").chmod(0o755)
    hanging = replace(workspace, git=Git(world.env | {"PATH": f"{folder}:{world.env['PATH']}"}))
    agent.sh("echo x > x")
    with monkeypatch.context() as patch, pytest.raises(TransientError, match="did not finish"):
        patch.setattr("fleetd.workspace.git._LOCAL_LIMIT", 1.0)
        await hanging.shelve()
    assert workspace.exists() and not list(workspace.state_dir.iterdir())
    assert await mirror.text("show", f"{await workspace.snapshot()}:x") == "x"


async def test_a_write_that_fails_is_a_passing_failure(mirror, agent, workspace, rebuild):
    agent.write({"x": (content := os.urandom(8 << 20))})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for step in (workspace.shelve, lambda: rebuild(workspace)):
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, limits[1]))
        try:
            with pytest.raises(TransientError):
                await step()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert not list(mirror.path.glob("**/*.lock"))
        await step()
    assert (agent.tree / "x").read_bytes() == content


def test_disk_use_counts_each_block_once(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    for path in (folder / "file", tmp_path / "outside"):
        path.write_bytes(os.urandom(1 << 20))
    (folder / "again").hardlink_to(folder / "file")
    (folder / "link").symlink_to(tmp_path)
    assert 1 << 20 <= disk_use(folder) < 2 << 20
    assert disk_use(tmp_path / "missing") == 0
