"""A whole life of a workspace, with every step cut short after each of its git commands and then repeated."""

import os
from dataclasses import replace
from itertools import count

import pytest

from fleetd.workspace.checkout import Author
from fleetd.workspace.git import Git
from fleetd.workspace.mirror import Mirror

pytestmark = pytest.mark.anyio


class Killed(BaseException):
    pass


class DyingGit(Git):
    def __init__(self, env, commands):
        super().__init__(env)
        self.commands = commands

    async def run(self, *args, **options):
        done = await super().run(*args, **options)
        self.commands -= 1
        if not self.commands:
            raise Killed
        return done


@pytest.mark.parametrize("then", ["inspect", "refresh"])
async def test_a_move_that_is_killed_at_any_file_is_undone(monkeypatch, repo, remote, agent, workspace, then):
    tip = await agent.commit({"folder/c": "c"})
    await workspace.push(remote, tip, "work", None)
    theirs = repo.commit(
        "work", {"a.py": "new", "b.py": None, "b.py/d": "d", "folder/c": None, "folder": "f"}
    )

    def dying(call, limit):
        calls = count()

        def wrapper(*args, **options):
            if next(calls) >= limit:  # and the dead undo nothing
                raise Killed
            return call(*args, **options)

        return wrapper

    for limit in count():
        with monkeypatch.context() as patch:
            patch.setattr(os, "rename", dying(os.rename, limit))
            try:
                assert await workspace.take_in(remote, "work", tip, tip) == (theirs, True)
                break
            except Killed:
                pass
        await (workspace.inspect() if then == "inspect" else workspace.refresh(remote))
        assert agent.sh("git status --porcelain; git rev-parse HEAD") == tip
    assert limit > 6
    assert agent.sh("git status --porcelain; git rev-parse HEAD") == theirs


async def test_every_step_can_be_repeated(world, repo, remote, agent):
    async def step(action):
        commands = count(1)
        while True:
            git = DyingGit(world.env, next(commands))
            workspace = replace(agent.workspace, git=git, mirror=Mirror(git, agent.workspace.mirror.path))
            try:
                return await action(workspace)
            except Killed:
                for lock in ("packed-refs.lock", "refs/heads/main.lock"):
                    (workspace.mirror.path / lock).touch()

    world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    author = Author("Operator", "operator@example.invalid", {"gpg.format": "ssh", "user.signingkey": "~/key"})
    (checkout := world.checkout(repo)).joinpath(".env").write_text("A=1")

    await step(
        lambda w: w.create(start=repo.sha(), remote=remote, author=author, checkout=checkout, copy=[".env"])
    )
    agent.sh("for name in c d; do cp .env $name; git add $name; git commit -m $name; done; echo e > e")
    tip = (await step(lambda w: w.inspect())).tip
    signed = await step(lambda w: w.sign(tip, author))
    await step(lambda w: w.push(remote, signed, "work", None))
    assert repo.log("main..work") == ["d", "c"]
    agent.sh("rm e")
    theirs = repo.commit("work", {"a.py": "theirs"})
    assert await step(lambda w: w.take_in(remote, "work", tip, signed)) == (theirs, True)
    agent.sh("echo e > e")
    assert await step(lambda w: w.unsaved(remote, ["refs/heads/work"])) == ["1 untracked file (e)"]
    ref = await step(lambda w: w.snapshot())
    await step(lambda w: w.shelve())
    await step(lambda w: w.rebuild(remote=remote, author=author, checkout=checkout, copy=[".env"]))
    assert agent.sh("git status --porcelain; git rev-parse HEAD") == f"?? e\n{theirs}"
    await step(lambda w: w.remove())
    assert not agent.workspace.root.exists()
    assert not await agent.workspace.mirror.refs("refs/agents")
    assert world.git(agent.workspace.mirror.path, "show", f"{ref}:e") == "e"
