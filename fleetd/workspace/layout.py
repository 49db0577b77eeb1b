"""Where an agent's files and refs are, and the files that make a folder a repository."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from fleetd.protocol.errors import FleetError
from fleetd.workspace import files
from fleetd.workspace.git import Git
from fleetd.workspace.mirror import Mirror

# Set here because `git lfs install` may never have been run.
LFS_FILTER = {
    "filter.lfs.process": "git-lfs filter-process",
    "filter.lfs.clean": "git-lfs clean -- %f",
    "filter.lfs.smudge": "git-lfs smudge -- %f",
    "filter.lfs.required": "true",
}


@dataclass(frozen=True)
class Layout:
    git: Git
    mirror: Mirror
    root: Path
    key: str  # names this agent's refs in the mirror
    branch: str
    base: str
    placeholders: tuple[str, ...] = ()  # names that the agent's sandbox mounts over

    @property
    def worktree(self) -> Path:
        return self.root / self.root.name

    @property
    def git_dir(self) -> Path:
        """The agent's private repository."""
        return self.root / f"{self.root.name}.git"

    @property
    def worktree_git_dir(self) -> Path:
        """The part of it that holds the worktree's HEAD and index."""
        return self.git_dir / "worktrees" / "agent"

    @property
    def state_dir(self) -> Path:
        """The daemon's files on this agent. They are in the mirror, where no sandbox can write."""
        return self.mirror.path / "agents" / self.key

    @property
    def refs(self) -> str:
        return f"refs/agents/{self.key}"

    @property
    def tip_ref(self) -> str:
        """The agent's branch, as last taken into the mirror."""
        return f"{self.refs}/tip"

    @property
    def origin_refs(self) -> str:
        """Branches of the remote that only this agent fetches from the mirror."""
        return f"{self.refs}/origin"

    @property
    def branch_ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def snapshot_ref(self) -> str:
        return f"refs/snapshots/{self.root.name}/{self.key[-12:]}"

    @property
    def unfinished(self) -> Path:
        """A file that is there while the workspace is being made, when nothing in it is the agent's."""
        return self.root / "~unfinished"

    def has_worktree(self) -> bool:
        if self.unfinished.exists() or not self.worktree.is_dir():
            return False
        with os.scandir(self.worktree) as entries:
            return any(entries)

    def has_repository(self) -> bool:
        return not self.unfinished.exists() and (self.git_dir / "objects").is_dir()

    def exists(self) -> bool:
        """Whether a whole worktree and repository are there."""
        links = (self.worktree / ".git", self.worktree_git_dir / "HEAD", self.git_dir / "HEAD")
        return self.has_repository() and all(map(os.path.lexists, links))

    async def base_tip(self) -> str:
        if tip := (await self.mirror.upstream()).get(f"refs/heads/{self.base}"):
            return tip
        raise FleetError(f"the mirror {self.mirror.path} has no branch {self.base}: was it deleted?")

    def set_origin(self, branch: str, sha: str) -> None:
        with files.failing_as(f"update origin/{branch} in {self.git_dir}"):
            files.replace(self.git_dir, f"refs/remotes/origin/{branch}", f"{sha}\n".encode())

    def write_repository(self, path: Path, config: Mapping[str, str], borrow: Iterable[Path] = ()) -> None:
        """Lay out a repository that borrows the mirror's objects, as gitrepository-layout(5) gives it.

        The mirror's config brings along what `git init` found out about the file system.
        """
        for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info"):
            (path / folder).mkdir(parents=True)
        write(path / "config", (self.mirror.path / "config").read_text() + config_text(config))
        write(path / "HEAD", f"ref: {self.branch_ref}\n")
        stores = (self.mirror.path, *borrow)
        write(path / "objects/info/alternates", "".join(f"{store / 'objects'}\n" for store in stores))


def config_text(config: Mapping[str, str]) -> str:
    text = ""
    for key, value in config.items():
        section, *subsection, name = key.split(".")
        header = " ".join((section, *map(_quoted, subsection)))
        text += f"[{header}]\n\t{name} = {_quoted(value)}\n"
    return text


def write(path: Path, text: str) -> None:
    path.write_bytes(os.fsencode(text))


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
