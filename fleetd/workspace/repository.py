"""A repository whose config the daemon wrote, and the questions asked of any such repository."""

import os
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import TypedDict, Unpack

from fleetd.process.command import Finished
from fleetd.workspace.git import Git, Remote, lines


class Options(TypedDict, total=False):
    """As for `Git.run`."""

    remote: Remote
    config: Iterable[tuple[str, str]]
    env: Mapping[str, str]
    stdin: bytes
    ok: Container[int]


class Repository:
    def __init__(self, git: Git, path: Path, worktree: Path | None = None) -> None:
        self.git = git
        self.path = path
        self.worktree = worktree

    async def run(self, *args: str | Path, **options: Unpack[Options]) -> Finished:
        where = {"GIT_DIR": str(self.path)} | ({"GIT_WORK_TREE": str(self.worktree)} if self.worktree else {})
        options["env"] = {**where, **options.get("env", {})}
        return await self.git.run(*args, cwd=self.worktree or self.path, **options)

    async def text(self, *args: str | Path, **options: Unpack[Options]) -> str:
        return os.fsdecode((await self.run(*args, **options)).stdout).strip()

    async def refs(self, *prefixes: str) -> dict[str, str]:
        listed = await self.run("for-each-ref", "--format=%(objectname) %(refname)", *prefixes)
        return parse_refs(listed.stdout)

    async def resolve(self, name: str) -> str | None:
        """The commit of that name, if there is one."""
        return await self.text("rev-parse", "-q", "--verify", f"{name}^{{commit}}", ok=(0, 1)) or None

    async def commits(self, tips: Iterable[str], *, beyond: Iterable[str]) -> list[str]:
        """What `tips` have and `beyond` have not, parents first. An unknown `beyond` holds nothing."""
        # The flag covers only what follows it, and a missing tip must be an error.
        listed = await self.text(
            "rev-list",
            "--topo-order",
            "--reverse",
            *tips,
            "--ignore-missing",
            "--stdin",
            stdin=lines(f"^{sha}" for sha in beyond),
        )
        return listed.split()

    async def merge_base(self, one: str, other: str) -> str | None:
        return await self.text("merge-base", one, other, ok=(0, 1)) or None

    async def is_ancestor(self, one: str, of: str) -> bool:
        """A commit is its own ancestor, and an unknown one is nobody's."""
        return (await self.run("merge-base", "--is-ancestor", one, of, ok=(0, 1, 128))).code == 0


def parse_refs(output: bytes) -> dict[str, str]:
    """Name to SHA, from lines of a SHA and a name."""
    return {name: sha for sha, name in (map(os.fsdecode, line.split()) for line in output.splitlines())}
