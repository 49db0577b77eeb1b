"""What the daemon sees in a worktree, and that looking runs nothing of the agent's."""

import shutil

import pytest

from fleetd.core.work import Work
from fleetd.protocol.errors import FleetError

pytestmark = pytest.mark.anyio

CONFLICT = """git checkout -qb side; echo side > a.py; git commit -qam Side
git checkout -q fleet/api-1; echo own > a.py; git commit -qam Own"""


async def test_takes_the_branch_into_the_mirror(world, repo, mirror, agent, workspace):
    assert await workspace.inspect() == Work(tip=repo.sha(), commits=0)
    await agent.commit({"c": "c"})
    agent.sh("echo d > d; git add d; git commit -qm D; git pack-refs --all; git update-index --split-index")
    assert await workspace.inspect() == Work(tip=(tip := agent.sh("git rev-parse HEAD")), commits=2)
    shutil.rmtree(workspace.root)
    assert world.git(mirror.path, "show", f"{tip}:d") == "d"
    with pytest.raises(FleetError, match="worktree is gone"):
        await workspace.inspect()


@pytest.mark.parametrize(
    ("script", "unfinished"),
    [
        ("echo c > b.py", "uncommitted changes in b.py"),
        ("rm b.py", "uncommitted changes in b.py"),
        ("echo c > b.py; git add b.py; echo b > b.py", "uncommitted changes in b.py"),
        ("touch 'my file' n o p q", "uncommitted changes in my file, n, o and 2 more"),
        ("git update-index --assume-unchanged b.py; echo c > b.py", "uncommitted changes in b.py"),
        ("git update-index --skip-worktree b.py; echo c > b.py", "uncommitted changes in b.py"),
        ("git init -q inner", "uncommitted changes in inner"),
        ("mkdir .vscode; echo {} > .vscode/tasks.json", "git status hides .vscode/tasks.json"),
        (f"{CONFLICT}; ! git rebase side", "a rebase under way"),
        (f"{CONFLICT}; ! git merge side", "a merge under way"),
        (f"{CONFLICT}; ! git cherry-pick side", "a cherry-pick under way"),
        ("git checkout --detach; git commit --allow-empty -m X", "1 commit on HEAD but not on branch"),
        ("git branch -m mine", "no branch fleet/api-1"),
        ("rm .git; git init", "a .git that is no longer the file"),
        ("head -c 60001 /dev/zero > .fleet/pr.md", "over the limit of 60,000 characters"),
    ],
)
async def test_unfinished_work_is_named(agent, workspace, script, unfinished):
    agent.sh(script)
    assert unfinished in (await workspace.inspect()).unfinished


async def test_leftovers_and_ignored_files_are_no_work(world, agent, workspace):
    (world.home / "ignore").write_text("*.swp\n")
    world.git(world.home, "config", "--global", "core.excludesFile", "~/ignore")
    agent.write({".bashrc": "", ".vscode/empty": "", "build/out": "x", "a.swp": "x", ".fleet/log": "x"})
    agent.sh("touch a.py; rm .fleet/.gitignore; git checkout -qb side")
    (workspace.worktree_git_dir / "index.lock").touch()
    assert (await workspace.inspect()).unfinished is None


async def test_work_in_a_submodule_is_unfinished(library, launch):
    agent = await launch()

    async def after(script):
        agent.sh(script)
        return (await agent.workspace.inspect()).unfinished

    assert await after("echo more >> lib/lib.py") == "uncommitted changes in lib.py in the submodule lib"
    assert await after("git -C lib commit -qam More") == "uncommitted changes in lib"
    assert "at a commit that is on no remote" in await after("git commit -qam Bump")
    assert "at a commit that is on no remote" in await after("git revert HEAD; git submodule update")
    assert "at a commit that is on no remote" in await after("git submodule deinit lib")
    assert await after("git reset --hard origin/main") is None


async def test_a_submodule_may_move_to_a_commit_of_its_remote(library, launch):
    library.commit("main", {"lib.py": "newer\n"})
    agent = await launch()
    agent.sh("git -C lib checkout -q origin/main; git commit -qam Bump")
    assert (await agent.workspace.inspect()).unfinished is None


async def test_handovers_are_read_as_text_and_discarded_once(agent, workspace):
    agent.write({".fleet/pr.md": b"\xef\xbb\xbfTitle\r\n\r\nBody \xff", ".fleet/reply.md": " \n"})
    work = await workspace.inspect()
    assert (work.pr.text, work.reply, work.report) == ("Title\n\nBody \ufffd", None, None)
    agent.write({".fleet/pr.md": "Better"})
    workspace.discard("pr", work.pr.stamp)
    rewritten = (await workspace.inspect()).pr
    assert rewritten.text == "Better"
    for _ in range(2):
        workspace.discard("pr", rewritten.stamp)
    assert (await workspace.inspect()).pr is None


@pytest.mark.parametrize(
    "script",
    [
        "ln -s ~/pr.md .fleet/pr.md",
        "rm -r .fleet; ln -s ~ .fleet",
        "mkfifo .fleet/pr.md",
        "mkdir .fleet/pr.md",
    ],
)
async def test_only_a_regular_file_is_a_handover(world, agent, workspace, script):
    (world.home / "pr.md").write_text("private")
    agent.sh(script)
    assert (await workspace.inspect()).pr is None


async def test_put_and_refresh_bring_the_folder_back(remote, agent, workspace):
    agent.sh("git clean -fdx; : > $(git rev-parse --git-path info/exclude)")
    for content in (b"first", b"second"):
        await workspace.put("ci/test.log", content)
    assert agent.sh("cat .fleet/ci/test.log; git status --porcelain") == "second"
    agent.sh("git clean -fdx")
    await workspace.refresh(remote)
    assert agent.sh("echo Title > .fleet/pr.md; git status --porcelain") == ""


@pytest.mark.parametrize("script", ["rm -r .fleet; ln -s ../out .fleet", "ln -s ../../out .fleet/ci"])
async def test_put_writes_through_no_linked_folder(remote, agent, workspace, script):
    (outside := workspace.root / "out").mkdir()
    agent.sh(script)
    await workspace.refresh(remote)
    with pytest.raises(FleetError, match=r"cannot write \.fleet/ci/test\.log"):
        await workspace.put("ci/test.log", b"log")
    assert not list(outside.iterdir())


async def test_put_replaces_a_linked_file_and_stays_in_its_folder(agent, workspace):
    agent.sh("ln -s ../b.py .fleet/log")
    await workspace.put("log", b"log")
    assert agent.sh("cat b.py .fleet/log") == "b\nlog"
    for name in ("", "../b.py", "ci/../../b.py", str(agent.tree / "b.py"), ".gitignore"):
        with pytest.raises(FleetError, match="is not a name"):
            await workspace.put(name, b"log")


async def test_diff_shows_all_since_the_fork_and_changes_nothing(repo, remote, agent, workspace):
    await agent.commit({"committed": "1\n"})
    agent.write({"a.py": "changed\n", "new file": "2\n", "build/out": "3\n"})
    agent.sh("rm b.py; mkdir b.py; echo 4 > b.py/inside; git init -q inner")
    repo.commit("main", {"theirs": "5\n"})
    await workspace.refresh(remote)
    before = agent.sh("git status --porcelain")
    names = [line.split("|")[0].strip() for line in (await workspace.diff(True)).splitlines()[:-1]]
    assert names == ["a.py", "b.py", "b.py/inside", "committed", "new file"]
    assert "-three\n+changed\n" in await workspace.diff(False)
    assert agent.sh("git status --porcelain") == before


PLANT = """
echo '* filter=planted diff=planted merge=planted' > .gitattributes
for key in core.fsmonitor filter.planted.clean filter.planted.smudge diff.planted.textconv diff.external \
    merge.planted.driver uploadpack.packObjectsHook core.alternateRefsCommand
do git config $key ~/planted; done
hooks=$(git rev-parse --git-path hooks); mkdir -p "$hooks"
for hook in pre-push post-index-change reference-transaction post-checkout pre-auto-gc
do cp ~/planted "$hooks/$hook"; done
touch *.py
"""


@pytest.mark.parametrize(
    "script",
    [
        PLANT,
        f"cd lib; {PLANT}",
        f"git init -q in; cd in; touch x.py; git add .; git commit -qm X; cd ..; git add in; cd in; {PLANT}",
        f'g=$(git rev-parse --git-dir); cp -R "$g/../.." ~/copy; echo ~/copy > "$g/commondir"; {PLANT}',
        f"git clone -q --bare . ~/copy; echo gitdir: ~/copy > .git; git config core.bare false; {PLANT}",
        "git config --global filter.own.clean ~/planted; echo '* filter=own' > .gitattributes; touch *.py",
    ],
    ids=["own", "submodule", "nested", "commondir", "gitfile", "operators-filter"],
)
async def test_the_daemon_runs_nothing_that_the_agent_set_up(world, repo, library, remote, launch, script):
    (planted := world.home / "planted").write_text("#!/bin/sh\ntouch ~/ran\nexit 1\n")
    planted.chmod(0o755)
    agent = await launch()
    workspace = agent.workspace
    await agent.commit({"c": "c"})
    agent.sh(script)
    (world.home / "ran").unlink(missing_ok=True)

    tip = (await workspace.inspect()).tip
    await workspace.refresh(remote)
    await workspace.diff(False)
    await workspace.risks(tip, None)
    await workspace.push(remote, tip, "work", None)
    repo.commit("work", {"theirs": "x"})
    await workspace.take_in(remote, "work", tip, tip)
    await workspace.unsaved(remote, [])
    await workspace.snapshot()
    assert not (world.home / "ran").exists()

    agent.sh("git add -A; git status", check=False)
    assert (world.home / "ran").exists(), "plain git would have run it"


async def test_refresh_writes_through_no_symlink(world, remote, workspace):
    (outside := world.root / "outside").mkdir()
    shutil.rmtree(origin := workspace.git_dir / "refs/remotes/origin")
    origin.symlink_to(outside)
    with pytest.raises(FleetError, match="cannot update origin/main"):
        await workspace.refresh(remote)
    assert not list(outside.iterdir())
