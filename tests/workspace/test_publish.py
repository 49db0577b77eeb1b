"""Signing, pushing, and deleting a branch."""

import pytest

from fleetd.core.work import Risks
from fleetd.protocol.errors import FleetError, TransientError
from fleetd.workspace.checkout import Author, read_author
from fleetd.workspace.publish import BranchMoved, PushRejected

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["ssh", "openpgp"])
async def signer(request, world, git):
    email = "operator@example.invalid"
    settings = {"commit.gpgSign": "true", "gpg.format": request.param}
    if request.param == "ssh":
        world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
        (world.home / "signers").write_text(f"{email} {(world.home / 'key.pub').read_text()}")
        settings |= {"user.signingKey": "~/key", "gpg.ssh.allowedSignersFile": "~/signers"}
    else:
        world.run("gpg", "--batch", "--passphrase=", "--quick-gen-key", f"Operator <{email}>", "ed25519")
    for key, value in settings.items():
        world.git(world.home, "config", "--global", key, value)
    return await read_author(git, None)


async def test_signed_copies_are_stable_and_fast_forward(
    world, repo, mirror, remote, agent, workspace, signer
):
    tip = await agent.commit({".github/workflows/ci.yml": "x"}, "Première\n\n# Body\n")
    assert await workspace.sign(tip, Author(signer.name, signer.email)) == tip
    first = await workspace.sign(tip, signer)
    await workspace.push(remote, first, "work", None)
    same = ("log", "-1", "--format=%T %P %an %ae %ad %B")
    assert world.git(mirror.path, *same, first) == world.git(mirror.path, *same, tip)
    assert await workspace.unsaved(remote, ["refs/heads/work"]) == []
    assert await workspace.landed(remote, tip, ["refs/heads/work"])

    theirs = repo.commit("work", {"theirs": "x"})
    await mirror.fetch(remote, "work")
    await agent.commit({"d": "d"})
    agent.sh("git fetch origin; git merge --no-edit origin/work")
    tip = (await workspace.inspect()).tip
    assert await workspace.risks(tip, first) == Risks()
    second = await workspace.sign(tip, signer)
    assert await workspace.sign(tip, signer) == second
    await workspace.push(remote, second, "work", first)
    log = world.git(mirror.path, "log", "--format=%G? %H", f"main..{second}").splitlines()
    assert [line for line in log if not line.startswith("G")] == [f"N {theirs}"]
    assert len(log) == 4


async def test_a_key_that_cannot_sign_is_a_clear_error(agent, workspace):
    author = Author("Operator", "operator@example.invalid", {"gpg.format": "ssh", "user.signingkey": "/none"})
    with pytest.raises(FleetError, match="cannot sign the agent's commits"):
        await workspace.sign(await agent.commit({"c": "c"}), author)


async def test_free_branch_passes_over_other_peoples_branches(repo, remote, agent, workspace):
    first = await agent.commit({"c": "c"})
    assert await workspace.free_branch(remote, "work", first) == ("work", None)
    repo.commit("work", {"theirs": "x"})
    repo.commit("work-2/part", {"theirs": "x"})
    assert await workspace.free_branch(remote, "work", first) == ("work-3", None)
    await workspace.push(remote, first, "work-3", None)
    assert await workspace.free_branch(remote, "work", await agent.commit({"d": "d"})) == ("work-3", first)


async def test_a_push_can_be_repeated_and_forced_on_its_lease(repo, remote, agent, workspace):
    first = await agent.commit({"c": "c"})
    for _ in range(2):
        await workspace.push(remote, first, "work", None)
    agent.sh("git reset -q HEAD~")
    second = await agent.commit({"d": "d"})
    for _ in range(2):
        await workspace.push(remote, second, "work", first)
    assert repo.sha("work") == second
    await workspace.push(remote, third := await agent.commit({"e": "e"}), "work", first)
    assert repo.sha("work") == third


@pytest.mark.parametrize("leased", [True, False])
async def test_a_persons_commit_is_never_erased(repo, mirror, remote, agent, workspace, leased):
    first = await agent.commit({"c": "c"})
    await workspace.push(remote, first, "work", None)
    theirs = repo.commit("work", {"theirs": "x"})
    await mirror.fetch(remote, "work")
    with pytest.raises(BranchMoved, match="non-fast-forward"):
        await workspace.push(remote, await agent.commit({"d": "d"}), "work", first if leased else None)
    assert repo.sha("work") == theirs


async def test_only_someone_elses_commit_is_a_moved_branch(repo, remote, agent, workspace):
    first = await agent.commit({"c": "c"})
    await workspace.push(remote, first, "work", None)
    second = await agent.commit({"d": "d"})
    repo.reject_pushes("protected")
    for lease in (first, None):
        with pytest.raises(PushRejected) as raised:
            await workspace.push(remote, second, "work", lease)
        assert raised.type is PushRejected
    repo.commit("work", {"never fetched": "x"})
    with pytest.raises(BranchMoved):
        await workspace.push(remote, second, "work", first)


async def test_a_deleted_branch_is_not_brought_back(repo, remote, agent, workspace):
    first = await agent.commit({"c": "c"})
    with pytest.raises(PushRejected, match="work was deleted"):
        await workspace.push(remote, await agent.commit({"d": "d"}), "work", first)
    assert repo.branches() == ["main"]


async def test_a_refusal_has_gits_words_and_an_outage_is_none(github, repo, remote, agent, workspace):
    tip = await agent.commit({"c": "c"})
    repo.reject_pushes("GH013: the rate limit check needs a review")
    with pytest.raises(PushRejected, match="GH013"):
        await workspace.push(remote, tip, "work", None)
    repo.reject_pushes(None)
    repo.is_archived = True
    with pytest.raises(PushRejected, match="read-only"):
        await workspace.push(remote, tip, "work", None)
    repo.is_archived = False
    github.fail(lambda call: call.path.endswith("git-receive-pack"), 502, after=True)
    with pytest.raises(TransientError):
        await workspace.push(remote, tip, "work", None)
    await workspace.push(remote, tip, "work", None)
    assert repo.sha("work") == tip


async def test_no_commit_is_pushed_before_its_lfs_content(github, repo, remote, agent, workspace):
    tip = await agent.commit({".gitattributes": "*.bin filter=lfs\n", "c.bin": "c"})
    github.fail(lambda call: "/lfs/" in call.path, 502, times=None)
    with pytest.raises(TransientError):
        await workspace.push(remote, tip, "work", None)
    assert repo.branches() == ["main"]


async def test_a_branch_is_deleted_only_at_its_lease(repo, remote, agent, workspace):
    tip = await agent.commit({"c": "c"})
    await workspace.push(remote, tip, "work", None)
    theirs = repo.commit("work", {"theirs": "x"})
    assert not await workspace.delete_branch(remote, "work", tip)
    assert await workspace.delete_branch(remote, "work", theirs)
    assert not await workspace.delete_branch(remote, "work", theirs)
    assert repo.branches() == ["main"]
