"""Telling merged work from lost work, snapshots, and removal."""

import shutil

import pytest

from fleetd.protocol.errors import TransientError

pytestmark = pytest.mark.anyio

COMMIT = "touch new; git add new; git commit -qm New"


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
async def test_a_merge_is_seen_also_after_the_base_moves_on(repo, remote, agent, workspace, method):
    await agent.commit({"a.py": "one\n2\nthree\n"})
    tip = await agent.commit({"c": "c\n"})
    await workspace.push(remote, tip, "work", None)
    repo.commit("main", {"b.py": "theirs\n"})
    assert not await workspace.landed(remote, tip, ["refs/pull/7/head"])
    repo.git.merge("main", tip, method, "Merge")
    repo.delete_branch("work")
    assert await workspace.landed(remote, tip, [])
    repo.commit("main", {"a.py": "one\nII\nthree\n", "c": None})
    assert await workspace.landed(remote, tip, [])
    assert await workspace.unsaved(remote, ["refs/heads/work"]) == []

    indented = await agent.commit({"c": "  c\n"})
    assert not await workspace.landed(remote, indented, [])
    assert "on no remote" in (await workspace.unsaved(remote, []))[0]


async def test_a_remote_ref_keeps_work_safe_only_while_it_is_there(github, repo, remote, agent, workspace):
    await workspace.push(remote, await agent.commit({"c": "c"}), "work", None)
    repo.commit("work", {"theirs": "x"})
    assert await workspace.unsaved(remote, ["refs/heads/work"]) == []
    pull = repo.open_pull("work")
    repo.delete_branch("work")
    assert await workspace.unsaved(remote, ["refs/heads/work", f"refs/pull/{pull.number}/head"]) == []
    assert await workspace.unsaved(remote, ["refs/heads/work"]) == ["1 commit that is on no remote"]
    github.down = True
    with pytest.raises(TransientError):
        await workspace.unsaved(remote, [])


@pytest.mark.parametrize(
    ("script", "phrases"),
    [
        ("mkdir build; touch build/out .bashrc; git branch side; git tag own", []),
        ("echo > a.py; rm b.py; touch x", ["2 modified files (a.py, b.py)", "1 untracked file (x)"]),
        (f"{COMMIT}; git revert HEAD; git branch same", ["2 commits that are on no remote"]),
        ("for n in 1 2; do echo $n > a.py; git stash; done", ["2 stashes"]),
        (f"git switch -c side; {COMMIT}; git switch -", ["1 commit that is on no remote (branch side)"]),
        (f"git switch -d; {COMMIT}", ["1 commit that is on no remote (detached HEAD)"]),
        ("git submodule deinit lib; touch lib/x", ["1 untracked file (x) in lib"]),
        ("mkdir lib/empty; touch \"$(printf 'caf\\351')\"", ["1 untracked file (caf\ufffd)"]),
        ("touch lib/x", ["1 untracked file (x) in lib"]),
        (
            f"cd lib; git switch -c side; {COMMIT}; git switch -d main",
            ["1 commit that is on no remote in lib"],
        ),
        (
            f"cd lib; git switch -c side; {COMMIT}; cd ..; git submodule deinit -f lib",
            ["1 commit that is on no remote in lib (a removed submodule)"],
        ),
        (f"git init in; cd in; {COMMIT}", ["1 commit that is on no remote in in"]),
        ("git init in; git init in/deep; touch in/deep/x", ["1 untracked file (x) in in/deep"]),
        (f"{COMMIT}; rm -r ../api-1", ["1 commit that is on no remote"]),
    ],
)
async def test_unsaved_names_all_work_that_is_nowhere_else(repo, library, remote, launch, script, phrases):
    repo.git.run("tag", "-am", "One", "v1", "main")
    agent = await launch()
    agent.sh(script)
    assert await agent.workspace.unsaved(remote, []) == phrases


async def test_a_worktree_that_the_agent_added_is_kept(world, remote, agent, workspace):
    agent.sh("git worktree add -q ~/extra")
    assert await workspace.unsaved(remote, []) == [f"another worktree ({world.home / 'extra'})"]


async def test_a_snapshot_outlives_the_workspace_and_plain_git_restores_it(
    world, repo, library, mirror, launch
):
    agent = await launch()
    workspace = agent.workspace
    agent.sh(
        f"""{COMMIT}; git switch -c side; echo side > a.py; git commit -qam Side; git switch -
        for n in old new; do echo $n > a.py; git stash; done
        echo staged > b.py; git add b.py; echo modified > b.py; rm a.py; echo untracked > 'my file'
        echo secret > .env; echo inner > lib/lib.py; git init in; echo nested > in/x
        echo '*.bin filter=lfs' > .gitattributes; echo large > c.bin"""
    )
    head, index = agent.sh("git rev-parse HEAD"), (workspace.worktree_git_dir / "index").read_bytes()
    ref = await workspace.snapshot()
    assert (workspace.worktree_git_dir / "index").read_bytes() == index
    await workspace.remove()
    assert set(await mirror.refs()) == {"refs/heads/main", ref}

    checkout = world.checkout(repo)
    world.git(checkout, "remote", "add", "fleet", mirror.path)
    world.git(checkout, "fetch", "--no-recurse-submodules", "fleet", ref)
    world.git(checkout, "lfs", "fetch", "fleet", world.git(checkout, "rev-parse", "FETCH_HEAD"))
    listing = world.git(checkout, "log", "-1", "--format=%b", "FETCH_HEAD").splitlines()
    parts = {line[41:]: line[:40] for line in listing}
    world.git(checkout, "switch", "--create", "rescued", "FETCH_HEAD")
    world.git(checkout, "reset", "HEAD^")
    assert world.git(checkout, "rev-parse", "HEAD") == head
    assert world.run("cat", "b.py", "my file", "c.bin", cwd=checkout).stdout == "modified\nuntracked\nlarge\n"
    assert not (checkout / ".env").exists() and not (checkout / "a.py").exists()
    for part, path, content in [
        ("refs/heads/side", "a.py", "side"),
        ("stash@{1}", "a.py", "old"),
        ("the index", "b.py", "staged"),
        ("the repository in lib", "lib.py", "inner"),
        ("the repository in in", "x", "nested"),
    ]:
        assert world.git(checkout, "show", f"{parts[part]}:{path}") == content


async def test_a_snapshot_holds_a_conflict_and_its_autostash(world, repo, mirror, remote, agent, workspace):
    await agent.commit({"a.py": "ours\n"})
    repo.commit("main", {"a.py": "theirs\n"})
    await workspace.refresh(remote)
    agent.sh("echo aside > b.py; ! git rebase --autostash origin/main")
    ref = await workspace.snapshot()
    assert "<<<<<<<" in world.git(mirror.path, "show", f"{ref}:a.py")
    assert "+aside" in world.git(mirror.path, "log", "--patch", "-m", ref, "--", "b.py")


async def test_what_the_mirror_took_counts_after_the_folder_is_gone(world, mirror, remote, agent, workspace):
    await agent.commit({"c": "kept"})
    shutil.rmtree(workspace.root)
    assert await workspace.unsaved(remote, []) == ["1 commit that is on no remote"]
    assert world.git(mirror.path, "show", f"{await workspace.snapshot()}:c") == "kept"


async def test_remove_takes_only_its_own_and_can_be_repeated(world, mirror, remote, launch, agent, workspace):
    other = await launch("api-10")
    tip = await other.commit({"c": "c"})
    (world.home / "kept").mkdir(mode=0o500)
    agent.sh("mkdir -p cache/deep; touch cache/deep/x; ln -s ~/kept cache/link; chmod 500 cache/deep cache")
    await workspace.inspect()
    for _ in range(2):
        await workspace.remove()
    assert list(workspace.root.parent.iterdir()) == [other.workspace.root]
    assert (world.home / "kept").stat().st_mode & 0o777 == 0o500
    assert await mirror.refs("refs/agents") == {other.workspace.tip_ref: tip}
    assert await workspace.unsaved(remote, []) == []
