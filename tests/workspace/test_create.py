"""A new worktree: its refs, submodules, LFS content and copied files."""

import shutil

import anyio
import pytest

from fleetd.protocol.errors import FleetError, TransientError
from fleetd.workspace.git import Remote
from tests.world.github import GitHub

pytestmark = pytest.mark.anyio

LFS = {".gitattributes": "*.bin filter=lfs -text\n"}


async def test_a_new_worktree_is_clean_and_ready_to_commit_in(world, repo, launch):
    repo.git.run("tag", "-am", "One", "v1", "main")
    world.git(world.home, "config", "--global", "commit.gpgSign", "true")
    agent = await launch()
    agent.write({".fleet/pr.md": "Title", ".bashrc": ""})
    assert agent.sh("git status --porcelain --branch") == "## fleet/api-1"
    assert agent.sh("git branch --format='%(refname:short)'") == "fleet/api-1"
    assert agent.sh("git describe; git rev-parse origin/main") == f"v1\n{repo.sha()}"
    await agent.commit({"c": "c"})
    assert agent.sh("git log -1 --format='%ae %G?'") == "agents@example.invalid N"
    assert agent.sh("git config user.name") == 'The "Operator"'
    agent.sh("git fsck --strict; git worktree prune; git gc -q; git status")


async def test_origin_can_be_fetched_offline_but_not_pushed_to(github, repo, mirror, remote, agent):
    new = repo.commit("main", {"c": "c"})
    await mirror.fetch(remote, "main")
    github.down = True
    assert agent.sh("git fetch -q origin; git rev-parse origin/main") == new
    assert "fleetd pushes for you" in agent.sh("! git push origin HEAD 2>&1")


async def test_refresh_moves_the_agents_base(repo, remote, agent, workspace):
    new = repo.commit("main", {"c": "c"})
    (workspace.git_dir / "refs/remotes/origin/main.lock").touch()
    await workspace.refresh(remote)
    assert agent.sh("git rebase -q origin/main; git rev-parse HEAD") == new


async def test_fifteen_at_once_share_no_stash_or_branch(launch):
    agents = []

    async def add(number):
        agents.append(await launch(f"api-{number}"))

    async with anyio.create_task_group() as group:
        for number in range(15):
            group.start_soon(add, number)
    agents[0].sh("echo more >> a.py; git stash; git branch side")
    assert {agent.sh("git stash list; git branch --list side; cat b.py") for agent in agents[1:]} == {"b"}


async def test_replaces_what_an_earlier_attempt_left(launch, agent, workspace):
    agent.write({"junk/file": "x"})
    (workspace.worktree_git_dir / "index.lock").touch()
    (workspace.git_dir / "HEAD").unlink()
    assert (await launch()).sh("git status --porcelain; ls") == "a.py\nb.py"


@pytest.mark.parametrize("url", ["../lib.git", "git@127.0.0.1:acme/lib.git"])
async def test_submodules_come_with_the_token(github, repo, library, launch, url):
    deep = github.repo("acme/deep", {"deep.py": "deep\n"})
    library.commit("main", {".gitmodules": '[submodule "d"]\npath = d\nurl = ../deep.git\n', "d": deep})
    repo.commit("main", {".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {url}\n', "lib": library})
    agent = await launch()
    assert agent.sh("git status --porcelain; cat lib/lib.py lib/d/deep.py") == "lib\ndeep"
    assert (await agent.workspace.inspect()).unfinished is None


async def test_a_submodule_on_another_server_gets_no_token(repo, launch):
    with GitHub() as elsewhere:
        other = elsewhere.repo("acme/lib")
        modules = f'[submodule "lib"]\npath = lib\nurl = {other.git_url}\n'
        repo.commit("main", {".gitmodules": modules, "lib": other})
        with pytest.raises(FleetError, match="git submodule failed"):
            await launch()
        assert {call.headers.get("authorization") for call in elsewhere.calls} == {None}


async def test_a_submodule_cannot_name_a_local_repository(repo, library, launch):
    repo.commit("main", {".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {library.git.path}\n'})
    with pytest.raises(FleetError, match="transport 'file' not allowed"):
        await launch()


async def test_lfs_content_comes_and_goes(github, repo, remote, launch):
    repo.commit("main", LFS | {"old.bin": repo.lfs_pointer(b"old")})
    agent = await launch()
    workspace = agent.workspace
    assert agent.sh("git status --porcelain; cat old.bin") == "old"
    assert (await workspace.inspect()).unfinished is None

    tip = await agent.commit({"new.bin": "new"})
    await workspace.push(remote, tip, "work", None)
    oid = repo.read("work", "new.bin").split("sha256:")[1].split()[0]
    assert repo.git.lfs_path(oid).read_text() == "new"

    repo.commit("main", {"later.bin": repo.lfs_pointer(b"later")})
    await workspace.refresh(remote)
    github.down = True
    assert agent.sh("git rebase -q origin/main; cat later.bin") == "later"


async def test_the_base_may_take_up_lfs_later(github, repo, remote, agent, workspace):
    repo.commit("main", LFS | {"art/new.bin": repo.lfs_pointer(b"new")})
    await workspace.refresh(remote)
    github.down = True
    assert agent.sh("git rebase -q origin/main; cat art/new.bin") == "new"


async def test_a_launch_works_again_after_an_lfs_outage(github, repo, launch):
    repo.commit("main", LFS | {"old.bin": repo.lfs_pointer(b"old")})
    fault = github.fail("/lfs/", 502, times=None)
    with pytest.raises(TransientError):
        await launch()
    fault.clear()
    assert (await launch()).sh("cat old.bin") == "old"


async def test_without_git_lfs_only_a_repository_that_needs_it_fails(world, git, repo, launch):
    (programs := world.root / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    git.env["PATH"] = str(programs)
    await (await launch()).workspace.inspect()
    repo.commit("main", LFS | {"old.bin": repo.lfs_pointer(b"old")})
    with pytest.raises(FleetError, match="git-lfs is not on the daemon's PATH"):
        await launch()


async def test_a_remote_may_be_a_local_path(repo, mirror):
    assert await mirror.fetch(Remote(str(repo.git.path), None), "main") == repo.sha()


async def test_copies_the_ignored_files_that_match(world, repo, launch):
    checkout = world.checkout(repo, world.home / "my code")
    world.run(
        *("sh", "-ec"),
        """mkdir -p build/certs; echo 'local*' >> .git/info/exclude
        touch .env .env.prod build/certs/key build/out 'local [1].json' draft.txt; chmod 600 .env
        echo changed > a.py; echo 'local*' > .worktreeinclude""",
        cwd=checkout,
    )
    before = world.git(checkout, "status", "--porcelain", "--ignored")
    agent = await launch(checkout=checkout, copy=[".env", ".env*", "!.env.prod", "certs/", "*.txt", "a.py"])
    assert agent.sh("git ls-files --others").splitlines() == [
        *(".env", ".fleet/.gitignore", "build/certs/key", "local [1].json")
    ]
    assert (agent.tree / ".env").stat().st_mode & 0o777 == 0o600
    assert agent.sh("git status --porcelain") == ""
    assert (await agent.workspace.inspect()).unfinished is None
    assert [note.split()[3] for note in agent.notes] == ["*.txt", "a.py"]
    assert world.git(checkout, "status", "--porcelain", "--ignored") == before


async def test_a_copy_never_goes_through_a_symlink_or_over_a_tracked_file(world, repo, launch):
    checkout, other = world.checkout(repo), world.checkout(repo, world.home / "other")
    (outside := world.root / "outside").mkdir()
    script = f"ln -s {outside} build; ln -s {outside}/env .env; echo tracked > .env.ci; git add -f ."
    world.run("sh", "-ec", f"{script}; git commit -m Links", cwd=other)
    world.git(other, "push")
    world.run("sh", "-ec", "mkdir build; touch build/key .env .env.ci", cwd=checkout)
    agent = await launch(checkout=checkout, copy=[".env*", "build/"])
    assert not list(outside.iterdir())
    assert agent.sh("cat .env.ci") == "tracked"
    assert agent.notes[0].endswith("in the way): .env, .env.ci, build/key")


async def test_a_vanished_checkout_is_a_note(world, launch):
    agent = await launch(checkout=world.home / "gone", copy=[".env"])
    assert "no longer a git checkout" in agent.notes[0]
