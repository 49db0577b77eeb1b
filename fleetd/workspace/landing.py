"""Find out what the remote has of an agent's work, signed or not."""

from collections.abc import Sequence

from fleetd.workspace.git import Remote
from fleetd.workspace.layout import Layout
from fleetd.workspace.merged import Published
from fleetd.workspace.signing import with_originals


async def fetch_published(layout: Layout, remote: Remote, refs: Sequence[str]) -> Published:
    mirror = layout.mirror
    base = await mirror.fetch(remote, layout.base)
    tips = [base, *await mirror.fetch_refs(remote, refs, f"{layout.refs}/remote")]
    return Published(base, await with_originals(layout, tips))
