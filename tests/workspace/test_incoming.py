"""Other people's commits on the agent's branch: taking them in, and never dropping them."""

import pytest

from fleetd.core.work import Risks, Work
from fleetd.protocol.errors import FleetError
from fleetd.workspace.checkout import Author

pytestmark = pytest.mark.anyio

CI = ".github/workflows/ci.yml"
STATE = "git rev-parse HEAD; git status --porcelain --ignored; git ls-files -s; git diff; find . | sort"


@pytest.fixture
async def ours(remote, agent, workspace):
    tip = await agent.commit({"c": "c\n"}, "Ours")
    await workspace.push(remote, tip, "work", None)
    return tip


@pytest.fixture
def person(world, repo):
    """Runs a script in a clone, on the branch, and pushes the outcome by force."""

    def person(script):
        clone = world.checkout(repo)
        world.run("sh", "-ec", f"git checkout -q work; {script}", cwd=clone)
        repo.git.run("fetch", clone, "+work:work")
        return repo.sha("work")

    return person


async def test_a_clean_worktree_follows_and_goes_on_from_there(repo, remote, agent, workspace, ours, person):
    assert await workspace.take_in(remote, "work", ours, ours) == (ours, True)
    agent.sh("mkdir build; echo kept > build/out; git update-index --split-index; git pack-refs --all")
    sha = person(
        """git rm -q b.py; mkdir -p b.py .github/workflows; echo in > 'b.py/my file'; chmod +x a.py
        ln -sf b.py c; echo x > .github/workflows/ci.yml; git add -A; git commit -qm Theirs"""
    )
    for _ in range(2):
        assert await workspace.take_in(remote, "work", ours, ours) == (sha, True)
    assert await workspace.inspect() == Work(tip=sha, commits=2)
    assert agent.sh("git status --porcelain; test -x a.py; cat 'c/my file' build/out") == "in\nkept"
    assert agent.sh("git fetch -q --prune; git rev-parse origin/work") == sha
    assert await workspace.foreign(sha, ours) == [sha]
    assert await workspace.unsaved(remote, ["refs/heads/work"]) == []
    tip = await agent.commit({"d": "d"})
    assert await workspace.take_in(remote, "work", ours, ours) == (sha, True)
    assert await workspace.risks(tip, sha, [sha]) == Risks()
    await workspace.push(remote, tip, "work", sha)
    assert repo.log("main..work") == ["Work", "Theirs", "Ours"]


@pytest.mark.parametrize(
    ("script", "subjects"),
    [
        ("git merge --no-edit origin/main", []),
        ("git rebase origin/main", []),
        ("git rebase origin/main; echo more >> c; git commit -qam More", ["More"]),
        ("echo more >> c; git commit -qa --amend --no-edit", ["Ours"]),
    ],
)
async def test_an_update_or_forced_push_is_followed(
    repo, mirror, remote, agent, workspace, ours, person, script, subjects
):
    repo.commit("main", {"b.py": "newer\n"})
    sha = person(script)
    assert await workspace.take_in(remote, "work", ours, ours) == (sha, True)
    assert agent.sh("git status --porcelain; git rev-parse HEAD") == sha
    assert await mirror.refs("--contains", ours, workspace.refs + "/replaced", workspace.origin_refs)
    await workspace.refresh(remote)
    assert [repo.log(each)[0] for each in await workspace.foreign(sha, ours)] == subjects
    repo.git.merge("main", sha, "squash", "Merged")
    assert await workspace.landed(remote, sha, [])
    assert await workspace.unsaved(remote, []) == []


@pytest.mark.parametrize(
    "script",
    [
        "git commit --allow-empty -m Unpublished",
        "echo edit >> b.py",
        "touch untracked",
        "git checkout -qb side",
        "git checkout -q --detach",
        "mkdir build; echo mine > build/out",
        "mkdir -p build/out; touch build/out/mine",
        "echo build > ~/ignore; ln -s ~/out build",
        "git update-index --skip-worktree a.py; rm a.py",
    ],
)
async def test_what_is_the_agents_is_not_touched(world, repo, remote, agent, workspace, ours, script):
    (world.home / "out").mkdir()
    world.git(world.home, "config", "--global", "core.excludesFile", "~/ignore")
    sha = repo.commit("work", {"a.py": "theirs", "a/new": "x", "build/out": "theirs", "c": None})
    agent.sh(script)
    before = agent.sh(STATE)
    assert await workspace.take_in(remote, "work", ours, ours) == (sha, False)
    assert agent.sh(STATE) == before
    assert agent.sh("git rev-parse origin/work") == sha
    assert not list((world.home / "out").iterdir())


async def test_a_submodule_may_stay_but_not_change(repo, library, remote, launch):
    workspace = (await launch()).workspace
    start, sha = repo.sha(), repo.commit("work", {"c": "c"})
    assert await workspace.take_in(remote, "work", None, None) == (sha, True)
    library.commit("main", {"lib.py": "newer\n"})
    bumped = repo.commit("work", {"lib": library})
    assert await workspace.take_in(remote, "work", start, start) == (bumped, False)
    assert await workspace.inspect() == Work(tip=sha, commits=1)


async def test_a_missing_branch_is_an_error(remote, workspace):
    with pytest.raises(FleetError, match="has no branch work"):
        await workspace.take_in(remote, "work", None, None)


async def test_lfs_content_comes_along(repo, remote, agent, workspace, ours):
    repo.commit("work", {".gitattributes": "*.bin filter=lfs\n", "art/c.bin": repo.lfs_pointer(b"first")})
    sha = repo.commit("work", {"art/c.bin": repo.lfs_pointer(b"second")})
    assert await workspace.take_in(remote, "work", ours, ours) == (sha, True)
    assert (await workspace.inspect()).unfinished is None
    assert agent.sh("cat art/c.bin; git checkout -q HEAD~; cat art/c.bin") == "secondfirst"


@pytest.mark.parametrize("join", [None, "git rebase origin/work", "git merge --no-edit origin/work"])
async def test_their_commits_are_not_signed_again(world, repo, remote, agent, workspace, join):
    world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    author = Author("Operator", "operator@example.invalid", {"gpg.format": "ssh", "user.signingkey": "~/key"})
    published = await agent.commit({CI: "approved"}, "Ours")
    await workspace.push(remote, pushed := await workspace.sign(published, author), "work", None)
    assert await workspace.take_in(remote, "work", None, None) == (pushed, True)
    sha = repo.commit("work", {"theirs": "x"}, "Theirs")
    if join:
        await agent.commit({"unpublished": "x"})
    assert await workspace.take_in(remote, "work", published, pushed) == (sha, not join)
    assert await workspace.foreign(sha, pushed) == [sha]
    agent.sh(join or "true")
    tip = await agent.commit({"d": "d"})
    assert await workspace.risks(tip, sha, [sha]) == Risks()
    await workspace.push(remote, await workspace.sign(tip, author), "work", sha)
    assert repo.log(f"work..{sha}") == []
    assert repo.log("main..work").count("Ours") == 1
    assert await workspace.unsaved(remote, ["refs/heads/work"]) == []


REBASE = "git rebase origin/main"
RESOLVE = f"! {REBASE}; echo both > a.py; git add a.py; GIT_EDITOR=true git rebase --continue"
SQUASH = "git reset --soft origin/main; git commit -qm All"
EDIT = "echo later > a.py; git commit -qam Later"


@pytest.mark.parametrize(
    ("base", "script", "dropped", "workflows"),
    [
        ("b.py", REBASE, False, ()),
        ("b.py", f"{REBASE}; {EDIT}", False, ()),
        ("a.py", RESOLVE, False, ()),
        ("b.py", f"{REBASE}; echo own >> {CI}; git commit -qam Own", False, (CI,)),
        ("b.py", f"{REBASE}; echo own >> {CI}; git commit -qa --amend --no-edit", True, (CI,)),
        ("b.py", f"{REBASE}; {SQUASH}; {EDIT}", False, (CI,)),
        ("b.py", "git reset --hard HEAD~", True, ()),
        ("a.py", f"! {REBASE}; git rebase --skip", True, ()),
        ("b.py", "git checkout HEAD~ a.py; git commit -q --amend --no-edit", True, ()),
    ],
)
async def test_their_commit_is_followed_through_a_rewrite(
    repo, remote, agent, workspace, ours, base, script, dropped, workflows
):
    sha = repo.commit("work", {"a.py": "theirs\n", CI: "theirs\n"}, "Theirs")
    await workspace.take_in(remote, "work", ours, ours)
    repo.commit("main", {base: "newer\n"})
    await workspace.refresh(remote)
    agent.sh(script)
    risks = await workspace.risks((await workspace.inspect()).tip, sha, [sha])
    assert risks == Risks(workflows=workflows, dropped=(f"{sha[:7]} Theirs",) * dropped)


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
async def test_a_commit_that_reached_the_base_is_not_dropped(repo, remote, agent, workspace, ours, method):
    sha = repo.commit("work", {"a.py": "theirs\n"})
    await workspace.take_in(remote, "work", ours, ours)
    repo.git.merge("main", sha, method, "Merged")
    repo.commit("main", {"a.py": "later\n"}, "Later")
    await workspace.refresh(remote)
    agent.sh("git reset --hard origin/main")
    assert await workspace.risks(await agent.commit({"d": "d"}), sha, [sha]) == Risks()


@pytest.mark.parametrize(
    "script", ["echo more >> c; git commit -qa --amend --no-edit", "git rm -q c; git commit -qm Ours"]
)
async def test_our_older_commit_does_not_pass_for_their_change_to_it(
    repo, remote, agent, workspace, ours, person, script
):
    sha = person(script)
    await agent.commit({"d": "d"})
    assert await workspace.take_in(remote, "work", ours, ours) == (sha, False)
    repo.commit("main", {"b.py": "newer\n"})
    await workspace.refresh(remote)
    agent.sh(REBASE)
    risks = await workspace.risks((await workspace.inspect()).tip, sha, await workspace.foreign(sha, ours))
    assert risks == Risks(dropped=(f"{sha[:7]} Ours",))
