"""Bring what others pushed to the agent's branch on the remote into its worktree."""

import os

from anyio.to_thread import run_sync

from fleetd.protocol.errors import FleetError
from fleetd.workspace import files, lfs, swap
from fleetd.workspace.git import Remote, lines
from fleetd.workspace.inspection import inspect
from fleetd.workspace.layout import Layout
from fleetd.workspace.repository import Repository
from fleetd.workspace.signing import signed_copies
from fleetd.workspace.view import View, open_view

_ABSENT, _SUBMODULE = "000000", "160000"
_MOST_LFS_COMMITS = 50


async def take_in(
    layout: Layout, remote: Remote, branch: str, published: str | None, pushed: str | None
) -> tuple[str, bool]:
    mirror = layout.mirror
    sha = await _fetch(layout, remote, branch, pushed)
    if sha == pushed:
        return sha, True
    work = await inspect(layout)
    copies = await signed_copies(layout)
    forms = {work.tip, copies.get(work.tip, work.tip)}
    original = next((original for original, copy in copies.items() if copy == sha), sha)
    rewound = pushed is not None and await mirror.is_ancestor(sha, pushed)
    if not await mirror.commits([original], beyond=forms) and not (
        rewound and await _has(layout, forms, pushed)
    ):
        return sha, True
    behind = any([await mirror.is_ancestor(form, sha) for form in forms])
    if work.unfinished or not (behind or work.tip == published):
        return sha, False
    async with open_view(layout) as view:
        if not view.is_on_branch() or await view.resolve("HEAD") != work.tip:
            return sha, False
        if not behind:
            await mirror.set_ref(f"{layout.refs}/replaced/{work.tip}", work.tip)
        return sha, await _move(view, work.tip, sha)


async def _has(layout: Layout, forms: set[str], commit: str | None) -> bool:
    """A person who rewinds the branch does not want the next push to bring that commit back."""
    return commit is not None and not await layout.mirror.commits([commit], beyond=forms)


async def _fetch(layout: Layout, remote: Remote, branch: str, pushed: str | None) -> str:
    mirror = layout.mirror
    base = await layout.base_tip()
    found = await mirror.fetch_refs(remote, [f"refs/heads/{branch}"], f"{layout.refs}/remote")
    if not found:
        raise FleetError(f"{remote.url} has no branch {branch}: was it deleted?")
    if (sha := found[0]) != pushed:
        # A rebase checks out each commit, not just the last.
        new = await mirror.commits([sha], beyond=[base, pushed or base])
        await lfs.fetch(mirror, remote, *(new[-_MOST_LFS_COMMITS:] or [sha]))
    await mirror.set_ref(f"{layout.origin_refs}/{branch}", sha)
    layout.set_origin(branch, sha)
    return sha


async def _move(view: View, tip: str, sha: str) -> bool:
    """Git writes only in a folder of the daemon's. From there the files are moved into place."""
    layout = view.layout
    listed = await view.run("diff-tree", "-r", "-z", "--ignore-submodules=none", tip, sha)
    fields = os.fsdecode(listed.stdout).split("\0")[:-1]
    modes = {name: header[1:].split()[:2] for header, name in zip(fields[::2], fields[1::2], strict=True)}
    old, new = ([name for name, pair in modes.items() if pair[side] != _ABSENT] for side in (0, 1))
    if any(_SUBMODULE in pair for pair in modes.values()) or not all(map(view.is_content, old)):
        return False  # the second: a sparse checkout
    tree = layout.worktree.name
    index = str((layout.worktree_git_dir / "index").relative_to(layout.root))
    ref = f"{layout.git_dir.name}/{layout.branch_ref}"
    await view.run("read-tree", "-m", "-i", sha, config=[("core.splitIndex", "false")])
    staged = await run_sync(swap.stage, layout.root)
    (staged / tree).mkdir()
    await Repository(layout.git, view.path, staged / tree).run(
        "checkout-index", "-z", "--stdin", stdin=lines(new, "\0"), config=lfs.offline(layout.mirror)
    )
    files.replace(staged, index, (view.path / "index").read_bytes())
    files.replace(staged, ref, f"{sha}\n".encode())
    old, new = ([*(f"{tree}/{name}" for name in names), index] for names in (old, new))
    return await run_sync(swap.exchange, layout.root, old, new, ref)
