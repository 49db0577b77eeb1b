"""An agent's worktree, from its making to its removal."""

from collections.abc import Sequence
from pathlib import Path

from anyio.to_thread import run_sync

from fleetd.core.work import Risks, Work
from fleetd.protocol.errors import FleetError
from fleetd.workspace import (
    cleanup,
    files,
    handover,
    incoming,
    inspection,
    lfs,
    publish,
    rebased,
    signing,
    snapshot,
    swap,
)
from fleetd.workspace.checkout import Author
from fleetd.workspace.copying import copy_ignored
from fleetd.workspace.create import check_out
from fleetd.workspace.git import Remote
from fleetd.workspace.landing import fetch_published
from fleetd.workspace.layout import Layout
from fleetd.workspace.rebuild import rebuild
from fleetd.workspace.risks import find_risks


class Workspace(Layout):
    """Holds no state. Every method may be repeated after it was cut short."""

    async def create(
        self, *, start: str, remote: Remote, author: Author, checkout: Path | None, copy: Sequence[str]
    ) -> list[str]:
        """Make the worktree at `start`, in place of any that is there. Returns notes for the operator."""
        with files.failing_as(f"make the worktree {self.worktree}"):
            if self.state_dir.exists():
                await cleanup.forget(self)
            await check_out(self, start, remote, author)
            return await self._finish(checkout, copy)

    async def rebuild(
        self, *, remote: Remote, author: Author, checkout: Path | None, copy: Sequence[str]
    ) -> list[str]:
        """Make the worktree again from its snapshot and what is left of it. Returns notes."""
        async with self.mirror.turn(self.key):
            with files.failing_as(f"rebuild the worktree {self.worktree}"):
                return await rebuild(self, remote, author) + await self._finish(checkout, copy)

    async def _finish(self, checkout: Path | None, copy: Sequence[str]) -> list[str]:
        notes = await copy_ignored(self, checkout, copy) if checkout else []
        self.unfinished.unlink()
        return notes

    async def refresh(self, remote: Remote) -> None:
        """Ready the worktree for a run: restore `.fleet/`, fetch the base, and move `origin/<base>` there."""
        with files.failing_as(f"repair the worktree {self.worktree}"):
            await run_sync(swap.recover, self.root)
            with files.if_possible():
                handover.make_folder(self.worktree)
        tip = await self.mirror.fetch(remote, self.base)
        await lfs.fetch(self.mirror, remote, tip)
        self.set_origin(self.base, tip)

    async def take_in(
        self, remote: Remote, branch: str, published: str | None, pushed: str | None
    ) -> tuple[str, bool]:
        """Fetch `branch` as `origin/<branch>`: its SHA, and whether the agent's branch now has that.

        The worktree is moved there if it holds nothing unpublished, so the agent must be at rest.
        """
        return await incoming.take_in(self, remote, branch, published, pushed)

    async def foreign(self, sha: str, pushed: str | None) -> list[str]:
        """Other people's commits in `sha`, oldest first, without merges. Refresh the base before."""
        return await rebased.foreign(self.mirror, sha, pushed, await self.base_tip())

    async def put(self, name: str, content: bytes) -> None:
        """Write `.fleet/<name>` for the agent to read."""
        with files.failing_as(f"write .fleet/{name} in {self.worktree}"):
            await run_sync(handover.put, self.worktree, name, content)

    async def inspect(self) -> Work:
        """Take the branch's commits into the mirror, and say what else the worktree holds."""
        return await inspection.inspect(self)

    def discard(self, name: str, stamp: str) -> None:
        """Delete `.fleet/<name>.md`, unless it was written again since it had `stamp`."""
        with files.failing_as(f"delete .fleet/{name}.md"):
            handover.discard(self.worktree, name, stamp)

    async def diff(self, stat: bool) -> str:
        """All that changed since the branch left the base, committed or not."""
        return await inspection.diff(self, stat)

    async def risks(self, tip: str, since: str | None, theirs: Sequence[str] = ()) -> Risks:
        """What `tip` adds to the base and `since` (last published), and which of `theirs` it drops."""
        return await find_risks(self, tip, since, theirs)

    async def sign(self, tip: str, author: Author) -> str:
        """The commit to push for `tip`: itself, or a signed copy that is the same at every call."""
        return await signing.sign(self, tip, author)

    async def free_branch(self, remote: Remote, name: str, sha: str) -> tuple[str, str | None]:
        """The first of `name`, `name-2`... that is new or that `sha` fast-forwards, and where it is now."""
        return await publish.free_branch(self.mirror, remote, name, sha)

    async def push(self, remote: Remote, sha: str, branch: str, lease: str | None) -> None:
        """Move `branch` to `sha`: by force from `lease`, otherwise forward only. Raises `PushRejected`."""
        await publish.push(self, remote, sha, branch, lease)

    async def landed(self, remote: Remote, tip: str, refs: Sequence[str]) -> bool:
        """Whether the base or one of the remote's `refs` has `tip`, or the base has its changes."""
        published = await fetch_published(self, remote, refs)
        return not await published.lacks(self.mirror, tip)

    async def unsaved(self, remote: Remote, refs: Sequence[str]) -> list[str]:
        """The work that is nowhere else, as phrases to follow "web-60 has". Empty if there is none."""
        return await cleanup.unsaved(self, remote, refs)

    async def snapshot(self) -> str:
        """Save all but ignored and large untracked files to `snapshot_ref` in the mirror, and return that."""
        async with self.mirror.turn(self.key):
            if not await snapshot.take(self, whole=False):
                raise FleetError(f"there is nothing to save: {self.worktree} is gone, and has no snapshot")
        return self.snapshot_ref

    async def shelve(self) -> None:
        """Snapshot and delete `root`, for `rebuild` to bring back. Refuses if that could not be done."""
        async with self.mirror.turn(self.key):
            await cleanup.shelve(self)

    async def delete_branch(self, remote: Remote, branch: str, lease: str) -> bool:
        """Delete `branch` from the remote if it is still at `lease`, and say whether it was."""
        return await publish.delete_branch(self.mirror, remote, branch, lease)

    async def remove(self) -> None:
        """Delete `root`, and all that the mirror keeps for this agent but its (updated) snapshot."""
        async with self.mirror.turn(self.key):
            await cleanup.remove(self)
