"""Save a workspace's state, or what is left of it, on top of the agent's earlier snapshots."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from anyio.to_thread import run_sync
from msgspec.structs import replace

from fleetd.protocol.errors import TransientError
from fleetd.workspace import files, lfs, saved
from fleetd.workspace.git import GitError, lines
from fleetd.workspace.inner import inner_views, inner_work
from fleetd.workspace.layout import Layout
from fleetd.workspace.objects import Change, between
from fleetd.workspace.saved import Saved, Snapshot, State
from fleetd.workspace.view import View, open_view

_LARGE = 20 << 20
_LARGEST_HANDOVER = 1 << 20


async def take(layout: Layout, *, whole: bool) -> Snapshot | None:
    """None if there is nothing to save. Only a `whole` one has the large untracked files."""
    mirror = layout.mirror
    if not mirror.path.exists():
        return None
    last = await saved.read(mirror, layout.snapshot_ref)
    if not (layout.has_worktree() or layout.has_repository()):
        tip = await mirror.resolve(layout.tip_ref)
        if tip is None or (last and tip == last.state.own.refs.get(layout.branch_ref)):
            return last
    async with open_view(layout) as view:
        before = last.state if last else State(layout.base, Saved())
        own = await _own(view, before.own, whole)
        inner = await _inner(view, before, whole)
        state = State(layout.base, own, inner, await _handover(view) if view.worktree else before.handover)
        # So the tip in the mirror is never older than the snapshot.
        if tip := own.refs.get(layout.branch_ref):
            await mirror.take(view, tip, layout.tip_ref)
        if last and state == last.state:
            return last
        parts = await _parts(view, own)
        parts |= {f"the repository in {each.name}": each.commit for each in inner if each.commit}
        parts |= {"the files in .fleet": state.handover} if state.handover else {}
        parts |= {"the snapshot before": last.sha} if last else {}
        now = max(int(time.time()), last.time if last else 0)
        message = f"{saved.listing(layout.branch, parts)}\n{state.line()}\n"
        sha = await saved.commit(view, str(own.files), message, parts.values(), now)
        await mirror.take(view, sha, layout.snapshot_ref)
    with suppress(TransientError):  # for lack of space, and the snapshot is made
        await mirror.repack()
    return Snapshot(sha, now, state)


async def _own(view: View, before: Saved, whole: bool) -> Saved:
    layout = view.layout
    if layout.has_repository():
        now = await _refs(view)
    else:
        branch = before.branch if before.files else layout.branch_ref
        now = replace(before, branch=branch, refs=dict(before.refs))
    stale = not layout.has_repository() or layout.branch_ref not in now.refs
    if stale and (tip := await layout.mirror.resolve(layout.tip_ref)):
        now.refs[layout.branch_ref] = tip
        now.head = tip if now.branch == layout.branch_ref else now.head
    if not (view.path / "index").exists():
        start = now.head or await layout.base_tip()
        await view.start_from(start, (now.head == before.head and before.index) or start)
    await _content(view, now, whole)
    if not view.worktree:
        await _carry_over(view, before, now)
    elif not os.path.lexists(view.worktree / ".git"):
        await _add_remains(view, before, now)
    return now


async def _add_remains(view: View, before: Saved, now: Saved) -> None:
    """For a worktree deleted in part, or whose folder was made again: a missing file is no change."""
    remains, now.files = str(now.files), now.index
    await _carry_over(view, before, now)
    changes = await between(view, str(now.files), remains)
    await _patch(view, now, str(now.files), [each for each in changes if int(each.mode)])


async def _patch(view: View, now: Saved, tree: str, changes: Iterable[Change]) -> None:
    await view.run("read-tree", tree)
    entries = lines((f"{each.mode} {each.sha}\t{each.path}" for each in changes), "\0")
    await view.run("update-index", "-z", "--index-info", stdin=entries)
    now.files = await view.text("write-tree")


async def _carry_over(view: View, before: Saved, now: Saved) -> None:
    """For a deleted worktree: the files of the last snapshot, with all that was staged or committed since."""
    if not (before.files and before.index):
        return
    await _patch(view, now, before.files, await between(view, before.index, str(now.index)))
    now.large = before.large


async def _inner(top: View, before: State, whole: bool) -> list[Saved]:
    earlier = {each.name: each for each in before.inner}
    found = {} if top.worktree else dict(earlier)
    orphans = {each.git_dir: each.name for each in found.values() if each.in_worktree}
    for view in await inner_views(top):
        git_dir = os.path.relpath(view.source.git_dir, top.layout.root.resolve())
        name = orphans.get(git_dir, view.source.name)
        old = earlier.get(name)
        if not await inner_work(view):
            if view.worktree:
                found[name] = Saved(name, await view.resolve("HEAD"), view.branch(), git_dir=git_dir)
            continue
        if (view.path / "shallow").exists():
            now = Saved(name)  # the mirror takes no history that is cut short
        elif old and old.commit and not (view.source.common_dir / "objects").is_dir():
            now = replace(old)
            await view.start_from(old.head or old.commit, old.index or old.commit)
        else:
            now = await _refs(view)
        now.name, now.git_dir, now.in_worktree = name, git_dir, bool(view.worktree) or git_dir in orphans
        await _content(view, now, whole)
        if old and git_dir in orphans:
            await _carry_over(view, old, now)
        parts = await _parts(view, now)
        now.commit = await saved.commit(view, str(now.files), saved.listing(name, parts), parts.values())
        if now != old:
            await top.layout.mirror.take(view, now.commit, f"{top.layout.refs}/inner-last")
        found[name] = now
    return list(found.values())


async def _refs(view: View) -> Saved:
    upstream = {} if view.source.name else await view.layout.mirror.upstream()
    heads = await view.heads()
    names = [ref for ref, sha in heads.items() if ref.startswith("refs/heads/") or upstream.get(ref) != sha]
    names = list(dict.fromkeys(["HEAD", *names]))
    peeled = await view.text(
        "cat-file", "--batch-check=%(objectname)", stdin=lines(f"{name}^{{commit}}" for name in names)
    )
    refs = {name: sha for name, sha in zip(names, peeled.split("\n"), strict=True) if " " not in sha}
    head = refs.pop("HEAD", None)
    return Saved(
        view.source.name, head, view.branch(), refs, await view.stashes(), operation=view.operation()
    )


async def _content(view: View, now: Saved, whole: bool) -> None:
    try:
        now.index = await view.text("write-tree")
    except GitError:  # an index with conflicts makes no tree; both sides are in commits
        now.index = await view.text("rev-parse", "HEAD^{tree}")
    status = view.status
    now.large = [] if whole else await run_sync(_large, view)
    status.untracked = sorted(set(status.untracked) - set(now.large))
    now.files = await view.write_worktree() if status.modified or status.untracked else now.index
    for git_dir in (view.source.common_dir, view.path):
        await run_sync(lfs.take, view.layout, git_dir)


def _large(view: View) -> list[str]:
    found = []
    for name in view.status.untracked:
        with files.if_possible():
            if view.worktree and (view.worktree / name).lstat().st_size > _LARGE:
                found.append(name)
    return found


async def _parts(view: View, now: Saved) -> dict[str, str]:
    """The commits that a snapshot must keep, HEAD first."""
    head = {"HEAD": now.head} if now.head else {}
    parts = head | now.refs | {f"stash@{{{number}}}": sha for number, sha in enumerate(now.stashes)}
    if now.index and now.index != now.files:
        parts["the index"] = await saved.commit(view, now.index, "Index", head.values())
    return parts


async def _handover(view: View) -> str | None:
    entries = []
    for name in ("pr.md", "reply.md", "report.md"):
        if file := files.open_regular(view.layout.worktree, f".fleet/{name}"):
            with file:
                blob = await view.text("hash-object", "-w", "--stdin", stdin=file.read(_LARGEST_HANDOVER))
            entries.append(f"100644 blob {blob}\t{name}")
    if not entries:
        return None
    return await saved.commit(view, await view.text("mktree", stdin=lines(entries)), "Handover")
