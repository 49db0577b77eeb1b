"""Tell whether a snapshot holds nothing that its base lacks."""

from collections.abc import Mapping

from fleetd.workspace import saved
from fleetd.workspace.merged import Published
from fleetd.workspace.repository import Repository

_DAY = 24 * 3600


async def is_spent(mirror: Repository, ref: str, upstream: Mapping[str, str], now: float) -> bool:
    """Only its last state counts: the agent itself has replaced the earlier ones."""
    last = await saved.read(mirror, ref)
    if last is None or now - last.time < _DAY:
        return False
    state, own = last.state, last.state.own
    base = upstream.get(f"refs/heads/{state.base}")
    if not (base and own.head) or state.handover or state.large() or any(each.commit for each in state.inner):
        return False
    published = Published(base, [base])

    async def has(head: str, *trees: str | None) -> bool:
        """Whether the base has `head`, and each of these uncommitted states on top of it."""
        if await published.lacks(mirror, head):
            return False
        for tree in set(filter(None, trees)) - {await mirror.text("rev-parse", f"{head}^{{tree}}")}:
            if await published.lacks(mirror, await saved.commit(mirror, tree, "Uncommitted", [head])):
                return False
        return True

    if not await has(own.head, own.index, own.files):
        return False
    for sha in set(own.refs.values()) - {own.head}:
        if not await has(sha):
            return False
    for stash in own.stashes:
        parents = (await mirror.text("rev-parse", f"{stash}^@")).split()
        trees = await mirror.text("rev-parse", *(f"{sha}^{{tree}}" for sha in (stash, *parents[1:2])))
        if not parents or not await has(parents[0], *trees.split()):
            return False
        for untracked in parents[2:]:
            if await mirror.text("diff-tree", "-r", "--name-only", "--diff-filter=d", base, untracked):
                return False
    return True
