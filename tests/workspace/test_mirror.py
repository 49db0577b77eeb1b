"""Fetching: sharing, seeding, recovery, outages and the token."""

import shutil

import anyio
import pytest
from anyio.to_thread import run_sync

from fleetd.protocol.errors import FleetError, TransientError
from fleetd.workspace.git import Git, Remote
from fleetd.workspace.mirror import Mirror

pytestmark = pytest.mark.anyio


def fetch_begins(call):
    return call.target.endswith("service=git-upload-pack")


def lists_refs(call):
    return b"ls-refs" in call.body


async def test_fetches_one_branch_and_its_tags(repo, mirror, remote):
    repo.git.run("tag", "-am", "One", "v1", "main")
    repo.commit("other", {"c": "c"})
    assert await mirror.fetch(remote, "main") == repo.sha()
    assert set(await mirror.refs()) == {"refs/heads/main", "refs/tags/v1"}


async def test_an_expected_tip_needs_no_network(github, git, repo, mirror, remote):
    tip = await mirror.fetch(remote, "main")
    github.down = True
    assert await mirror.fetch(remote, "main", expect=tip) == tip
    assert await Mirror(git, mirror.path).fetch(remote, "main", expect=tip) == tip
    github.down = False
    shutil.rmtree(mirror.path)
    assert await mirror.fetch(remote, "main", expect=tip) == await mirror.resolve("main")


@pytest.mark.parametrize("expect_old", [False, True])
async def test_callers_share_a_fetch_but_not_one_that_began_before(github, repo, mirror, remote, expect_old):
    old, tips = repo.sha(), []

    async def fetch(expect=None):
        tips.append(await mirror.fetch(remote, "main", expect=expect))

    async with anyio.create_task_group() as group:
        with github.hold(lists_refs, after=True) as hold:
            group.start_soon(fetch)
            await run_sync(hold.wait)
            new = repo.commit("main", {"c": "c"})
            for _ in range(5):
                group.start_soon(fetch, old if expect_old else None)
            await anyio.wait_all_tasks_blocked()
    assert tips == [old] + [old if expect_old else new] * 5
    assert len(github.calls_to(fetch_begins)) == (1 if expect_old else 2)


async def test_a_cancelled_caller_does_not_fail_the_others(github, repo, mirror, remote):
    scope, tips = anyio.CancelScope(), []

    async def fetch(scope):
        with scope:
            tips.append(await mirror.fetch(remote, "main"))

    async with anyio.create_task_group() as group:
        with github.hold(fetch_begins) as hold:
            group.start_soon(fetch, scope)
            await run_sync(hold.wait)
            group.start_soon(fetch, anyio.CancelScope())
            scope.cancel()
    assert tips == [repo.sha()]


async def test_a_stalled_fetch_holds_up_no_agent(github, mirror, remote, agent):
    async with anyio.create_task_group() as group:
        with github.hold(fetch_begins) as hold:
            group.start_soon(mirror.fetch, remote, "main")
            await run_sync(hold.wait)
            with anyio.fail_after(20):
                tip = await agent.commit({"c": "c"})
            assert await mirror.resolve(agent.workspace.tip_ref) == tip


async def test_a_seed_is_copied_and_spares_the_download(world, github, repo, mirror, remote):
    checkout = world.checkout(repo)
    world.git(checkout, "commit", "--allow-empty", "-m", "Private")
    private = world.git(checkout, "rev-parse", "HEAD")
    github.calls.clear()
    await mirror.fetch(remote, "main", checkout)
    assert not github.calls_to(lambda call: b"want " in call.body)
    shutil.rmtree(checkout)
    world.git(mirror.path, "fsck", "--full")
    assert await mirror.resolve(private) is None


@pytest.mark.parametrize("flag", ["--depth=1", "--filter=blob:none", None])
async def test_a_shallow_partial_or_missing_seed_does_no_harm(world, repo, mirror, remote, flag):
    repo.commit("main", {"a.py": "new\n"})
    checkout = world.home / "seed"
    if flag:
        world.git(world.home, "clone", flag, repo.git_url, checkout)
    before = sorted(checkout.rglob("*"))
    await mirror.fetch(remote, "main", checkout)
    world.git(mirror.path, "fsck", "--full")
    assert world.git(mirror.path, "show", "main~:a.py") == "one\ntwo\nthree"
    assert sorted(checkout.rglob("*")) == before


async def test_recovers_from_what_a_killed_daemon_left(git, repo, mirror, remote):
    (mirror.path.with_name("api.git~new") / "objects").mkdir(parents=True)
    await mirror.fetch(remote, "main")
    (mirror.path / "refs/heads/main.lock").touch()
    (mirror.path / "packed-refs.lock").touch()
    (mirror.path / "HEAD.lock").touch()
    new = repo.commit("main", {"c": "c"})
    assert await Mirror(git, mirror.path).fetch(remote, "main") == new


async def test_neither_a_forced_push_nor_a_repack_drops_what_agents_borrow(world, repo, mirror, remote):
    start = repo.sha()
    tips = []
    for number in range(52):
        repo.git.run("update-ref", "refs/heads/main", start)
        repo.commit("main", {"c": str(number)})
        tips.append(await mirror.fetch(remote, "main"))
    await mirror.repack()
    assert len(list(mirror.path.glob("objects/pack/*.pack"))) < 5
    world.git(mirror.path, "gc")
    assert world.git(mirror.path, "show", f"{tips[0]}:c") == "0"


async def test_a_wrong_branch_and_an_empty_repository_are_named(github, mirror, remote):
    with pytest.raises(FleetError, match="has no branch trunk"):
        await mirror.fetch(remote, "trunk")
    with pytest.raises(FleetError, match="is not a branch name"):
        await mirror.fetch(remote, "*")
    with pytest.raises(FleetError, match="is empty"):
        await mirror.fetch(Remote(github.repo("acme/new", {}).git_url, github.token), "main")


@pytest.mark.parametrize("kind", ["drop", 502, 429])
@pytest.mark.parametrize("step", [fetch_begins, lambda call: b"want " in call.body])
async def test_an_outage_is_transient(github, repo, mirror, remote, step, kind):
    fault = github.fail(step, kind, times=None)
    with pytest.raises(TransientError):
        await mirror.fetch(remote, "main")
    fault.clear()
    assert await mirror.fetch(remote, "main") == repo.sha()


async def test_a_wrong_token_fails_for_good_and_asks_nobody(world, repo, mirror):
    asked = world.root / "asked"
    (ask := world.root / "ask").write_text(f"#!/bin/sh\ntouch {asked}\n")
    ask.chmod(0o755)
    world.git(world.home, "config", "--global", "credential.helper", ask)
    mirror = Mirror(Git(world.env | {"GIT_ASKPASS": str(ask), "SSH_ASKPASS": str(ask)}), mirror.path)
    remote = Remote(repo.git_url, "ghp_wrong")
    with pytest.raises(FleetError, match="check that the token is valid") as raised:
        await mirror.fetch(remote, "main")
    assert not isinstance(raised.value, TransientError)
    assert "ghp_wrong" not in f"{raised.value} {remote}"
    assert not asked.exists()


async def test_the_token_is_in_no_argument_and_no_file(world, github, library, launch, remote):
    secrets = (github.token, remote.credentials()[-1][1].split()[-1])
    async with anyio.create_task_group() as group:
        with github.hold(fetch_begins) as hold:
            group.start_soon(launch)
            await run_sync(hold.wait)
            arguments = " ".join(part for process in world.processes() for part in process.cmdline())
    assert "fetch" in arguments
    stored = b"".join(path.read_bytes() for path in world.root.rglob("*") if path.is_file())
    assert not any(secret in arguments or secret.encode() in stored for secret in secrets)
