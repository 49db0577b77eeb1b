"""Change branches on the remote, without ever erasing a commit that the daemon has not seen."""

from contextlib import suppress
from itertools import count

from fleetd.protocol.errors import FleetError
from fleetd.workspace import lfs
from fleetd.workspace.git import GitError, Remote
from fleetd.workspace.layout import Layout
from fleetd.workspace.mirror import Mirror

_PUSH = ("push", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")


class PushRejected(FleetError):
    """The remote refused a push, and would refuse it again."""


class BranchMoved(PushRejected):
    """Someone else has pushed to the branch."""


async def free_branch(mirror: Mirror, remote: Remote, name: str, sha: str) -> tuple[str, str | None]:
    taken = await mirror.remote_refs(remote, f"refs/heads/{name}*")
    candidate, numbers = name, count(2)
    while True:
        ref = f"refs/heads/{candidate}"
        there = taken.get(ref)
        if there is None and not any(other.startswith(f"{ref}/") for other in taken):
            return candidate, None
        if there and await mirror.is_ancestor(there, sha):
            return candidate, there
        candidate = f"{name}-{next(numbers)}"


async def push(layout: Layout, remote: Remote, sha: str, branch: str, lease: str | None) -> None:
    mirror, ref = layout.mirror, f"refs/heads/{branch}"
    try:
        await lfs.push(mirror, remote, sha, [await layout.base_tip()])
        try:
            await _push(mirror, remote, f"{sha}:{ref}", f"--force-with-lease={ref}:{lease or ''}")
        except GitError as error:
            if "(stale info)" not in error.words:
                raise
            if ref not in await mirror.remote_refs(remote, ref):
                raise PushRejected(f"{branch} was deleted from {remote.url}:\n{error.words}") from error
            await _push(mirror, remote, f"{sha}:{ref}")  # unforced: it passes only as a fast-forward
    except GitError as error:
        with suppress(GitError):
            there = (await mirror.remote_refs(remote, ref)).get(ref)
            if there and there != lease and not await mirror.is_ancestor(there, sha):
                raise BranchMoved(f"someone else has pushed to {branch}:\n{error.words}") from error
        raise PushRejected(f"the push to {branch} was refused:\n{error.words}") from error


async def delete_branch(mirror: Mirror, remote: Remote, branch: str, lease: str) -> bool:
    ref = f"refs/heads/{branch}"
    if (await mirror.remote_refs(remote, ref)).get(ref) != lease:
        return False
    try:
        await _push(mirror, remote, f":{ref}", f"--force-with-lease={ref}:{lease}")
    except GitError as error:
        if "(stale info)" not in error.words:
            raise
        return False
    return True


async def _push(mirror: Mirror, remote: Remote, spec: str, *flags: str) -> None:
    config = [("advice.pushUpdateRejected", "false")]  # its hints are for someone with a checkout
    await mirror.run(*_PUSH, *flags, "--", remote.url, spec, remote=remote, config=config)
