"""Find the work that deleting a workspace would lose, save it, and delete the workspace."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from fleetd.workspace import files, lfs
from fleetd.workspace.git import DAEMON, GitError, Remote
from fleetd.workspace.inner import inner_views
from fleetd.workspace.landing import fetch_published
from fleetd.workspace.layout import Layout
from fleetd.workspace.view import View, open_view
from fleetd.workspace.wording import counted, printable, some


async def unsaved(layout: Layout, remote: Remote, refs: Sequence[str]) -> list[str]:
    published = await fetch_published(layout, remote, refs)
    async with open_view(layout) as view:
        found = await _loose_work(view)
        upstream = await layout.mirror.upstream()
        seen: set[str] = set()
        for ref, sha in (await _heads(view)).items():
            if ref.startswith("refs/tags/") and upstream.get(ref) == sha:
                continue
            if lost := set(await published.lacks(view, sha)) - seen:
                seen |= lost
                found.append(_on_no_remote(len(lost)) + _where(layout, ref))
        for inner in await inner_views(view):
            found += [f"{phrase} in {inner.source.name}" for phrase in await _inner_work(inner)]
        found += [f"another worktree ({path})" for path in _other_worktrees(layout)]
    return [printable(phrase) for phrase in found]


async def snapshot(layout: Layout) -> str:
    async with open_view(layout) as view:
        parts = await _heads(view)
        for inner in await inner_views(view):
            if await _inner_work(inner):
                sha = await _save(inner, await inner.heads())
                await layout.mirror.take(inner, sha, f"{layout.refs}/inner/{sha}")
                parts[f"the repository in {inner.source.name}"] = sha
        sha = await _save(view, parts)
        ref = f"refs/snapshots/{layout.root.name}/{sha[:12]}"
        await layout.mirror.take(view, sha, ref)
    return ref


async def remove(layout: Layout) -> None:
    # Renamed first, so that what an interrupted removal leaves is not taken for the agent's changes.
    doomed = layout.root.with_name(f".{layout.root.name}~removed")
    with files.failing_as(f"remove {layout.root}"):
        await run_sync(files.delete_tree, doomed)
        with suppress(FileNotFoundError):
            layout.root.rename(doomed)
        await run_sync(files.delete_tree, doomed)
        if layout.mirror.path.exists():
            await layout.mirror.delete_refs(layout.refs)
            await run_sync(files.delete_tree, layout.state_dir)
            await layout.mirror.repack()


async def _heads(view: View) -> dict[str, str]:
    """The agent's branch first. If that is gone, the mirror may still have it."""
    layout, heads = view.layout, await view.heads()
    tip = heads.get(layout.branch_ref) or await layout.mirror.resolve(layout.tip_ref)
    return ({layout.branch_ref: tip} if tip else {}) | heads


async def _loose_work(view: View) -> list[str]:
    by_kind = {"modified file": view.status.modified, "untracked file": view.status.untracked}
    found = [f"{counted(len(names), kind)} ({some(names)})" for kind, names in by_kind.items() if names]
    if operation := view.operation():
        found.append(operation)
    if stashes := await view.stashes():
        found.append(counted(len(stashes), "stash", "stashes"))
    return found


async def _inner_work(inner: View) -> list[str]:
    found = await _loose_work(inner)
    # A clone brings tags that are on no branch, and they cannot be told from the agent's own.
    tips = [sha for ref, sha in (await inner.heads()).items() if not ref.startswith("refs/tags/")]
    if tips and (lost := await inner.commits(tips, beyond=await inner.fetched())):
        found.append(_on_no_remote(len(lost)))
    return found


def _other_worktrees(layout: Layout) -> list[Path]:
    """Those that the agent added, which stop working when its repository goes."""
    others = (each for each in layout.git_dir.glob("worktrees/*") if each != layout.worktree_git_dir)
    links = (each / files.read_line(each, "gitdir") for each in others)
    return [link.parent for link in links if link.is_file()]


async def _save(view: View, parts: dict[str, str]) -> str:
    """A commit of the files as they are. Its first parent is HEAD, and its message names the others."""
    head = await view.resolve("HEAD")
    parts = ({"HEAD": head} if head else {}) | parts
    parts |= {f"stash@{{{number}}}": sha for number, sha in enumerate(await view.stashes())}
    upstream = await view.layout.mirror.upstream()
    named = {name: sha for name, sha in parts.items() if name == "HEAD" or upstream.get(name) != sha}
    parts = {name: commit for name, sha in named.items() if (commit := await view.resolve(sha))}
    if (view.path / "shallow").exists():
        parts = {}  # the mirror takes no history that is cut short
    if view.worktree:
        with suppress(GitError):  # an index with conflicts makes no tree; both sides are in commits
            parts["the index"] = await _commit(view, await view.text("write-tree"), "Index", [])
        tree = await view.write_worktree()
    else:
        first = next(iter(parts.values()), head)
        tree = f"{first}^{{tree}}" if first else await view.text("mktree")
    for git_dir in (view.source.common_dir, view.path):
        await run_sync(lfs.take, view.layout, git_dir)
    listing = "".join(f"{sha} {name}\n" for name, sha in parts.items())
    message = f"Snapshot of {view.source.name or view.layout.branch}\n\n{listing}"
    return await _commit(view, tree, printable(message), list(dict.fromkeys(parts.values())))


async def _commit(view: View, tree: str, message: str, parents: Sequence[str]) -> str:
    return await view.text(
        *("commit-tree", tree, *(part for parent in parents for part in ("-p", parent))),
        env=DAEMON.env("AUTHOR") | DAEMON.env("COMMITTER"),
        stdin=message.encode(),
    )


def _on_no_remote(count: int) -> str:
    return f"{counted(count, 'commit that is', 'commits that are')} on no remote"


def _where(layout: Layout, ref: str) -> str:
    if ref == layout.branch_ref:
        return ""
    return " (detached HEAD)" if ref == "HEAD" else f" ({ref.replace('refs/heads/', 'branch ', 1)})"
