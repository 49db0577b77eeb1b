"""What a snapshot holds, and how that is written into its commit and read back."""

import json
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct

from fleetd.workspace.git import DAEMON
from fleetd.workspace.repository import Repository
from fleetd.workspace.wording import printable

_LABEL = "State: "


class Saved(Struct, omit_defaults=True):
    """One repository."""

    name: str = ""  # its path in the worktree; empty for the agent's own
    head: str | None = None
    branch: str | None = None  # the ref that HEAD names
    refs: dict[str, str] = {}
    stashes: list[str] = []  # newest first
    index: str | None = None  # a tree
    files: str | None = None  # a tree; None for an inner repository that had no work of its own
    large: list[str] = []  # untracked files that were left out
    operation: str | None = None
    commit: str | None = None  # of an inner repository: the one that holds all this
    in_worktree: bool = True
    git_dir: str = ""  # by which a submodule is known once the worktree is gone


class State(Struct, omit_defaults=True):
    base: str
    own: Saved
    inner: list[Saved] = []
    handover: str | None = None  # a commit of `.fleet/*.md`

    def large(self) -> list[str]:
        return [
            f"{each.name}/{name}".removeprefix("/") for each in (self.own, *self.inner) for name in each.large
        ]

    def line(self) -> str:
        # Unlike msgspec, `json` can write a file name that is not UTF-8.
        return _LABEL + json.dumps(msgspec.to_builtins(self))


class Snapshot(Struct):
    sha: str
    time: int
    state: State


async def read(mirror: Repository, ref: str) -> Snapshot | None:
    shown = await mirror.text("for-each-ref", "--format=%(objectname) %(committerdate:unix) %(body)", ref)
    if not (last := shown.rpartition("\n")[2]).startswith(_LABEL):
        return None
    sha, time, _ = shown.split(" ", 2)
    return Snapshot(sha, int(time), msgspec.convert(json.loads(last.removeprefix(_LABEL)), State))


async def commit(
    repository: Repository, tree: str, message: str, parents: Iterable[str] = (), time: int = 0
) -> str:
    """The same arguments give the same commit."""
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{time} +0000")
    return await repository.text(
        *("commit-tree", tree, *(part for parent in dict.fromkeys(parents) for part in ("-p", parent))),
        env=DAEMON.env("AUTHOR") | DAEMON.env("COMMITTER") | dates,
        stdin=printable(message).encode(),
    )


def listing(title: str, parts: Mapping[str, str]) -> str:
    return f"Snapshot of {title}\n\n" + "".join(f"{sha} {name}\n" for name, sha in parts.items())
