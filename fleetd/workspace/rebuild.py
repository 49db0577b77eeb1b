"""Make a workspace again from its snapshot.

It is first made at a commit of the base, as a new one is. All that the agent wrote is then laid over
that with no token and none of the operator's git config, so no filter or server of its choice is used.
"""

import os
from pathlib import Path

from fleetd.protocol.errors import FleetError
from fleetd.workspace import files, handover, lfs, snapshot
from fleetd.workspace.create import check_out
from fleetd.workspace.git import DAEMON, GitError, Identity, Remote, lines
from fleetd.workspace.layout import LFS_FILTER, Layout, write
from fleetd.workspace.repository import Repository
from fleetd.workspace.saved import Saved, Snapshot
from fleetd.workspace.wording import printable, some


async def rebuild(layout: Layout, remote: Remote, author: Identity) -> list[str]:
    """Leaves the workspace marked as unfinished."""
    if layout.exists():
        raise FleetError(f"the worktree {layout.worktree} is still there, and is not overwritten")
    mirror, notes = layout.mirror, []
    if f"refs/heads/{layout.base}" not in await mirror.upstream():
        await mirror.fetch(remote, layout.base)
    base = await layout.base_tip()
    had_one = await mirror.resolve(layout.snapshot_ref)
    last = await snapshot.take(layout, whole=True)
    if not had_one:
        source = "its last known commit and what was left of its files" if last else layout.base
        notes.append(f"there was no snapshot, so the worktree was made from {source}")
    head = last and last.state.own.head
    await check_out(layout, (head and await mirror.merge_base(head, base)) or base, remote, author)
    for ref, sha in (await mirror.refs(layout.origin_refs)).items():
        layout.set_origin(ref.removeprefix(f"{layout.origin_refs}/"), sha)
    if last:
        if tip := last.state.own.refs.get(layout.branch_ref):
            await mirror.set_ref(layout.tip_ref, tip)
        notes += await _lay_over(layout, last)
    return [printable(note) for note in notes]


async def _lay_over(layout: Layout, last: Snapshot) -> list[str]:
    state = last.state
    notes = await _restore(
        layout, Repository(layout.git, layout.worktree_git_dir, layout.worktree), state.own
    )
    for inner in state.inner:  # parents come first
        try:
            notes += await _restore_inner(layout, inner)
        except GitError as error:
            notes.append(_not_restored(inner, error.words))
    if large := state.large():
        notes.append(f"too large for the snapshot, and not restored: {some(large)}")
    with files.if_possible():
        handover.make_folder(layout.worktree)
        if state.handover:
            for name in (await layout.mirror.text("ls-tree", "--name-only", state.handover)).split():
                shown = await layout.mirror.run("cat-file", "blob", f"{state.handover}:{name}")
                handover.put(layout.worktree, name, shown.stdout)
    return notes


async def _restore_inner(layout: Layout, inner: Saved) -> list[str]:
    folder = layout.worktree.resolve() / inner.name
    if not inner.in_worktree or Path(os.path.realpath(folder)) != folder or folder.is_file():
        return [_not_restored(inner, "it has no folder in the worktree")]
    if not (folder / ".git").exists():
        if not inner.commit:
            return [_not_restored(inner, "it had no work of its own, so clone it again")]
        await layout.git.run("init", "--quiet", "--template=", folder)
    found = await Repository(layout.git, folder / ".git", folder).text("rev-parse", "--absolute-git-dir")
    repository = Repository(layout.git, Path(found), folder)
    if inner.commit:
        write(repository.path / "objects/info/alternates", f"{layout.mirror.path / 'objects'}\n")
    return await _restore(layout, repository, inner)


def _not_restored(inner: Saved, why: str) -> str:
    where = f"; its work is in the mirror as commit {inner.commit}" if inner.commit else ""
    return f"the repository in {inner.name} was not restored: {why}{where}"


async def _restore(layout: Layout, repository: Repository, state: Saved) -> list[str]:
    where = f" in {state.name}" if state.name else ""
    notes = []
    config = [*LFS_FILTER.items(), *lfs.offline(layout.mirror), ("lfs.skipdownloaderrors", "true")]
    done = await repository.run("read-tree", "--reset", "-u", str(state.files or state.head), config=config)
    if "Error downloading" in done.stderr:
        notes.append(f"some LFS files{where} are only pointers: the mirror does not have their content")
    identity = DAEMON.env("COMMITTER")
    refs = state.refs | ({state.branch: state.head} if state.branch and state.head else {})
    updates = lines(f"update {ref} {sha}" for ref, sha in refs.items())
    await repository.run("update-ref", "--no-deref", "--stdin", stdin=updates, env=identity)
    if state.branch and (state.head or state.refs or not await repository.resolve("HEAD")):
        await repository.run("symbolic-ref", "HEAD", state.branch, env=identity)
    elif state.head:
        await repository.run("update-ref", "--no-deref", "HEAD", state.head, env=identity)
    elif state.name:
        notes.append(f"only the files{where} were saved, and not its commits")
    head = await repository.resolve("HEAD")
    index = (state.index if head == state.head else None) or head
    await repository.run("read-tree", *(("--reset", index) if index else ("--empty",)), config=config)
    for sha in reversed(state.stashes):
        subject = await repository.text("log", "-1", "--format=%s", sha, "--") or "stash"
        await repository.run("update-ref", "--create-reflog", "-m", subject, "refs/stash", sha, env=identity)
    if state.operation:
        notes.append(f"there was {state.operation}{where}: its files are back, but it must be begun again")
    return notes
