"""Find the work that deleting a workspace would lose, and delete the workspace."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from anyio.to_thread import run_sync

from fleetd.protocol.errors import FleetError
from fleetd.workspace import files, saved, snapshot
from fleetd.workspace.git import Remote
from fleetd.workspace.inner import inner_views, inner_work, loose_work
from fleetd.workspace.landing import fetch_published
from fleetd.workspace.layout import Layout
from fleetd.workspace.merged import Published
from fleetd.workspace.objects import between
from fleetd.workspace.repository import Repository
from fleetd.workspace.view import View, open_view
from fleetd.workspace.wording import loose, on_no_remote, printable


async def unsaved(layout: Layout, remote: Remote, refs: Sequence[str]) -> list[str]:
    published = await fetch_published(layout, remote, refs)
    async with layout.mirror.turn(layout.key):
        found = await (_in_worktree if layout.exists() else _in_snapshot)(layout, published)
    return [printable(phrase) for phrase in (*found, *_other_worktrees(layout))]


async def shelve(layout: Layout) -> None:
    last = await snapshot.take(layout, whole=True)
    if last and layout.exists():
        repositories = (last.state.own, *last.state.inner)
        obstacles = _other_worktrees(layout) + [each.operation for each in repositories if each.operation]
        obstacles += [
            f"work in {each.name} that cannot be put back"
            for each in last.state.inner
            if each.commit and not (each.in_worktree and (each.head or each.branch))
        ]
        if obstacles:
            raise FleetError(printable(f"{layout.worktree} is kept: it has {', '.join(obstacles)}"))
    await _delete_root(layout)


async def remove(layout: Layout) -> None:
    has_mirror = layout.mirror.path.exists()
    if has_mirror and (last := await saved.read(layout.mirror, layout.snapshot_ref)):
        try:
            await snapshot.take(layout, whole=True)  # a stale one would never be swept
        except FleetError:
            if last.state.large():  # otherwise go on, or a full disk could not be cleared
                raise
    await _delete_root(layout)
    if has_mirror:
        with files.failing_as(f"remove {layout.state_dir}"):
            await forget(layout)
            await layout.mirror.repack()


async def forget(layout: Layout) -> None:
    """Delete all that the mirror keeps for this agent but its snapshot."""
    await layout.mirror.delete_refs(layout.refs)
    await run_sync(files.delete_tree, layout.state_dir)


async def _delete_root(layout: Layout) -> None:
    # Renamed first, so that what an interrupted removal leaves is not taken for the agent's changes.
    doomed = layout.root.with_name(f".{layout.root.name}~removed")
    with files.failing_as(f"remove {layout.root}"):
        await run_sync(files.delete_tree, doomed)
        with suppress(FileNotFoundError):
            layout.root.rename(doomed)
        await run_sync(files.delete_tree, doomed)


async def _in_worktree(layout: Layout, published: Published) -> list[str]:
    async with open_view(layout) as view:
        found = await loose_work(view) + await _unpublished(layout, published, view, await _heads(view))
        for inner in await inner_views(view):
            found += [f"{phrase} in {inner.source.name}" for phrase in await inner_work(inner)]
    return found


async def _in_snapshot(layout: Layout, published: Published) -> list[str]:
    mirror = layout.mirror
    last = await snapshot.take(layout, whole=False)
    if last is None or not (layout.root.exists() or await mirror.refs(layout.tip_ref)):
        return []  # it was never made, or is removed already
    own = last.state.own
    index, tree = str(own.index), str(own.files)
    changed = await between(mirror, own.head or published.base, index)
    changed += await between(mirror, index, tree, "--diff-filter=a")
    untracked = [each.path for each in await between(mirror, index, tree, "--diff-filter=A")]
    found = loose(sorted({each.path for each in changed}), untracked + own.large, own.operation, own.stashes)
    heads = dict(sorted(own.refs.items(), key=lambda item: item[0] != layout.branch_ref))
    found += await _unpublished(layout, published, mirror, heads | ({"HEAD": own.head} if own.head else {}))
    return found + [f"work in {each.name}" for each in last.state.inner if each.commit]


async def _unpublished(
    layout: Layout, published: Published, repository: Repository, heads: Mapping[str, str]
) -> list[str]:
    upstream = await layout.mirror.upstream()
    found: list[str] = []
    seen: set[str] = set()
    for ref, sha in heads.items():
        if ref.startswith("refs/tags/") and upstream.get(ref) == sha:
            continue
        if lost := set(await published.lacks(repository, sha)) - seen:
            seen |= lost
            found.append(on_no_remote(len(lost)) + _where(layout, ref))
    return found


async def _heads(view: View) -> dict[str, str]:
    """The agent's branch first. If that is gone, the mirror may still have it."""
    layout, heads = view.layout, await view.heads()
    tip = heads.get(layout.branch_ref) or await layout.mirror.resolve(layout.tip_ref)
    return ({layout.branch_ref: tip} if tip else {}) | heads


def _other_worktrees(layout: Layout) -> list[str]:
    """Those that the agent added, which stop working when its repository goes."""
    others = (each for each in layout.git_dir.glob("worktrees/*") if each != layout.worktree_git_dir)
    links = (each / files.read_line(each, "gitdir") for each in others)
    return [f"another worktree ({link.parent})" for link in links if link.is_file()]


def _where(layout: Layout, ref: str) -> str:
    if ref == layout.branch_ref:
        return ""
    return " (detached HEAD)" if ref == "HEAD" else f" ({ref.replace('refs/heads/', 'branch ', 1)})"
