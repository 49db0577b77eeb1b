"""Find the other repositories in a workspace: submodules, nested ones, and what is left of either."""

import os
from pathlib import Path

from anyio.to_thread import run_sync

from fleetd.workspace import files
from fleetd.workspace.layout import Layout
from fleetd.workspace.view import Source, View
from fleetd.workspace.wording import loose, on_no_remote


async def inner_views(top: View) -> list[View]:
    """At any depth."""
    views = [top]
    for view in views:  # which grows as it is read
        sources = (_locate(view, name) for name in (*view.status.submodules, *view.status.nested))
        views += [await view.beside(source) for source in sources if source]
    # A submodule that was removed from the worktree leaves its commits behind.
    modules = await run_sync(_module_dirs, top.source.git_dir.resolve())
    loose = {git_dir: f"{git_dir.name} (a removed submodule)" for git_dir in modules}
    if (stray := stray_git_dir(top.layout)) and (stray / "objects").is_dir():
        loose[stray] = ".git"
    for view in views:
        loose.pop(view.source.git_dir, None)
    return views[1:] + [await top.beside(Source(name, None, path, path)) for path, name in loose.items()]


async def loose_work(view: View) -> list[str]:
    return loose(view.status.modified, view.status.untracked, view.operation(), await view.stashes())


async def inner_work(inner: View) -> list[str]:
    found = await loose_work(inner)
    # A clone brings tags that are on no branch, and they cannot be told from the agent's own.
    tips = [sha for ref, sha in (await inner.heads()).items() if not ref.startswith("refs/tags/")]
    if tips and (lost := await inner.commits(tips, beyond=await inner.fetched())):
        found.append(on_no_remote(len(lost)))
    return found


def stray_git_dir(layout: Layout) -> Path | None:
    """Where the worktree's `.git` leads, if no longer to the agent's repository."""
    git_dir = _git_dir_of(layout.worktree)
    return None if git_dir == layout.worktree_git_dir.resolve() else git_dir


def _locate(view: View, name: str) -> Source | None:
    """A submodule's folder that has files but no repository counts too: git's status hides them."""
    worktree = view.path_to(name)
    if not worktree or worktree.is_symlink() or not worktree.is_dir() or not any(worktree.iterdir()):
        return None
    git_dir = _git_dir_of(worktree)
    common_dir = Path(os.path.realpath(git_dir / files.read_line(git_dir, "commondir")))
    return Source(os.path.join(view.source.name, name), worktree, git_dir, common_dir)


def _git_dir_of(worktree: Path) -> Path:
    link = files.read_line(worktree, ".git").removeprefix("gitdir: ")
    return Path(os.path.realpath(worktree / (link or ".git")))


def _module_dirs(git_dir: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(git_dir / "modules"):
        if "HEAD" in names and "objects" in folders:
            found += [Path(parent), *_module_dirs(Path(parent))]
            folders.clear()
    return found
