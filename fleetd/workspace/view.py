"""Look into a repository that an agent can write, without git ever reading its config or hooks.

A view is a throw-away repository of the daemon's. It has a copy of the refs and the index, borrows the
objects, and uses the real worktree. So what a command writes is lost with the view, and of all the filters
that `.gitattributes` could name, only LFS is defined.
"""

import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import mkdtemp

import anyio
from anyio.to_thread import run_sync
from msgspec import Struct

from fleetd.protocol.errors import FleetError
from fleetd.workspace import files, secrets, swap
from fleetd.workspace.git import lines, paths
from fleetd.workspace.layout import LFS_FILTER, Layout
from fleetd.workspace.repository import Repository

_CONFIG = {"core.bare": "false", "core.commitGraph": "false", "core.untrackedCache": "false", **LFS_FILTER}
_OPERATIONS = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "sequencer": "a cherry-pick or revert",
}
_AUTOSTASHES = ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")


class Source(Struct, frozen=True):
    """The real repository."""

    name: str  # its path in the agent's worktree; empty for the agent's own
    worktree: Path | None
    git_dir: Path  # has HEAD and the index
    common_dir: Path  # has the refs and objects


class Status(Struct):
    modified: list[str] = []
    untracked: list[str] = []
    submodules: list[str] = []
    nested: list[str] = []  # untracked repositories


class View(Repository):
    def __init__(self, layout: Layout, source: Source, path: Path, excludes: dict[str, str]) -> None:
        super().__init__(layout.git, path, source.worktree)
        self.layout = layout
        self.source = source
        self.status = Status()
        self._excludes = excludes

    def operation(self) -> str | None:
        """What git has begun here and not finished."""
        begun = (what for name, what in _OPERATIONS.items() if os.path.lexists(self.source.git_dir / name))
        return next((f"{what} under way" for what in begun), None)

    def branch(self) -> str | None:
        """The ref that HEAD names."""
        line = files.read_line(self.path, "HEAD")
        return line.removeprefix("ref: ") if line.startswith("ref: refs/") else None

    def is_on_branch(self) -> bool:
        return self.branch() == self.layout.branch_ref

    async def stashes(self) -> list[str]:
        listed = ""
        if (self.path / "logs/refs/stash").exists():
            listed = await self.text("rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
        held = (files.read_line(self.source.git_dir, name) for name in _AUTOSTASHES)
        return listed.split() + [sha for sha in held if re.fullmatch("[0-9a-f]{40}", sha)]

    async def heads(self) -> dict[str, str]:
        """Every ref of its own, and a detached HEAD."""
        refs = await self.refs()
        heads = {ref: sha for ref, sha in refs.items() if not ref.startswith(("refs/remotes/", "refs/stash"))}
        if not files.read_line(self.path, "HEAD").startswith("ref:") and (head := await self.resolve("HEAD")):
            heads["HEAD"] = head
        return heads

    async def fetched(self) -> list[str]:
        """Commits that a submodule or nested repository has from its remote."""
        # A pinned commit that is on no branch was fetched by its SHA, which leaves no ref.
        pinned = files.read_line(self.source.git_dir, "FETCH_HEAD").partition("\t")[0]
        return [*(await self.refs("refs/remotes")).values(), *re.findall("^[0-9a-f]{40}$", pinned)]

    async def write_worktree(self) -> str:
        """A tree of the files as they are, without the ignored ones. It changes the view's index."""
        names = self.status.modified + self.status.untracked
        present = [name for name in names if self.is_content(name)]
        await self._update_index(sorted(set(names) - set(present)), "--force-remove")
        await self._update_index(present, "--add", "--replace")
        return await self.text("write-tree")

    def is_placeholder(self, name: str) -> bool:
        names = () if self.source.name else self.layout.placeholders
        return any(f"{name}/".startswith(f"{each}/") for each in names)

    def path_to(self, name: str) -> Path | None:
        """None if the way there leads through a symlink."""
        path = self.worktree.resolve() / name if self.worktree else None
        return path if path and os.path.realpath(path.parent) == str(path.parent) else None

    async def beside(self, source: Source) -> "View":
        """A view of another repository, which lasts as long as this one."""
        view = View(self.layout, source, Path(mkdtemp(dir=self.path)), self._excludes)
        await view.load()
        return view

    async def load(self) -> None:
        await run_sync(self._copy_data)
        await self._look()

    async def start_from(self, head: str, index: str) -> None:
        """Stand in for a HEAD and an index that were deleted."""
        files.replace(self.path, "HEAD", f"{head}\n".encode())
        await self.run("read-tree", index)
        await self._look()

    async def _look(self) -> None:
        self.status = Status()
        if self.worktree:
            await self._read_index()
            await self._read_status(self.worktree)

    def _copy_data(self) -> None:
        source = self.source
        if (source.common_dir / "reftable").exists():
            raise FleetError(f"cannot read {source.common_dir}: it keeps its refs in a reftable")
        borrowed = [source.common_dir] if (source.common_dir / "objects").is_dir() else []
        self.layout.write_repository(self.path, _CONFIG | self._excludes, borrowed)
        shared = ["packed-refs", "logs/refs/stash", *files.names_below(source.common_dir, "refs")]
        if source.name:
            shared.append("shallow")
        own = ["HEAD", "index", *(path.name for path in source.git_dir.glob("sharedindex.*"))]
        for folder, names in ((source.common_dir, shared), (source.git_dir, own)):
            for name in names:
                if original := files.open_regular(folder, name):
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    with original, (self.path / name).open("wb") as copy:
                        shutil.copyfileobj(original, copy)
                        written = os.fstat(original.fileno()).st_mtime_ns
                    # By the index's time git knows which files may have changed since without showing it.
                    os.utime(self.path / name, ns=(written, written))

    async def _read_index(self) -> None:
        """Find the submodules, and undo the flags that hide a file's changes."""
        listed = await self.run("ls-files", "-z", "--stage", "-v")
        unusual = re.findall(r"\0(?!H 1[02])(\w) (\d+) [^\t]+\t([^\0]+)", "\0" + os.fsdecode(listed.stdout))
        self.status.submodules = sorted({name for _, mode, name in unusual if mode == "160000"})
        await self._update_index([name for tag, _, name in unusual if tag in "hs"], "--no-assume-unchanged")
        skipped = [name for tag, _, name in unusual if tag in "Ss" and self.is_content(name)]
        await self._update_index(skipped, "--no-skip-worktree")

    async def _read_status(self, worktree: Path) -> None:
        # With "dirty", git compares a submodule's HEAD, and starts no git under the submodule's config.
        listed = await self.run(
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=dirty",
        )
        # Git passes over a folder that it may not read, which could hold anything.
        self.status.untracked += re.findall(r"could not open directory '(.*)':", listed.stderr)
        own = not self.source.name
        copied = secrets.recall(self.layout).paths() if own else set()
        for entry in paths(listed.stdout):
            name = entry[3:]
            if not entry.startswith("??"):
                self.status.modified.append(name)
            elif own and (name in copied or name.startswith(".fleet/") or self._is_leftover(worktree, name)):
                continue
            elif name.endswith("/"):
                self.status.nested.append(name[:-1])
            else:
                self.status.untracked.append(name)

    def _is_leftover(self, worktree: Path, name: str) -> bool:
        try:
            return (
                self.is_placeholder(name)
                and not name.endswith("/")
                and (worktree / name).lstat().st_size == 0
            )
        except FileNotFoundError:
            return True  # the sandbox has just taken it away

    def is_content(self, name: str) -> bool:
        """Whether git could add `name`: a file, a symlink or a submodule."""
        if (path := self.path_to(name)) is None:
            return False
        return path.is_symlink() or path.is_file() or (name in self.status.submodules and path.is_dir())

    async def _update_index(self, names: list[str], *flags: str) -> None:
        if names:
            await self.run("update-index", *flags, "-z", "--stdin", stdin=lines(names, "\0"))


@asynccontextmanager
async def open_view(layout: Layout) -> AsyncIterator[View]:
    """A view of what is left of the agent's repository and worktree."""
    await layout.base_tip()
    found = await layout.git.run("config", "--path", "core.excludesFile", as_operator=True, ok=(0, 1))
    excludes = {"core.excludesFile": os.fsdecode(found.stdout).strip()} if found.stdout else {}
    with files.failing_as(f"read the worktree {layout.worktree}"):
        worktree = layout.worktree if layout.has_worktree() else None
        nowhere = layout.root / "~nowhere"
        git_dirs = (layout.worktree_git_dir, layout.git_dir) if layout.has_repository() else (nowhere,) * 2
        source = Source("", worktree, *git_dirs)
        await run_sync(swap.recover, layout.root)
        layout.state_dir.mkdir(parents=True, exist_ok=True)
        view = View(layout, source, Path(mkdtemp(dir=layout.state_dir)), excludes)
        try:
            await view.load()
            yield view
        finally:
            with anyio.CancelScope(shield=True):
                await run_sync(files.delete_tree, view.path)
