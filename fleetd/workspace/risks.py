"""Find what the operator must see before a push: changes to CI, copied secrets, and erased commits."""

from collections import Counter
from collections.abc import Sequence
from mmap import ACCESS_READ, mmap

from anyio.to_thread import run_sync

from fleetd.core.work import Risks
from fleetd.workspace import lfs, rebased, secrets
from fleetd.workspace.layout import Layout
from fleetd.workspace.mirror import Mirror
from fleetd.workspace.objects import changes, contents, new_objects
from fleetd.workspace.secrets import Copied
from fleetd.workspace.signing import signed_copies, with_originals
from fleetd.workspace.wording import printable

_CI = (".github/workflows/", ".github/actions/")


async def find_risks(layout: Layout, tip: str, since: str | None, theirs: Sequence[str]) -> Risks:
    mirror, base = layout.mirror, await layout.base_tip()
    public = [base, *theirs]
    if since and await mirror.resolve(since):
        # Either of `tip` and `since` may be a signed copy.
        public += {since, (await signed_copies(layout)).get(since, since)}
    public = await with_originals(layout, public)
    changed = await changes(mirror, tip, public)
    in_ci = Counter(change for change in changed if f"{change.path}/".startswith(_CI))
    if in_ci:
        in_ci -= Counter(await rebased.carried(mirror, tip, theirs, public))
    copied = secrets.recall(layout)
    leaks = {change.path for change in changed if change.mode != "000000"} & copied.paths()
    if copied.names:
        leaks |= await _leaks(mirror, copied, tip, public)
    dropped = await rebased.dropped(mirror, tip, theirs, base)
    return Risks(
        workflows=tuple(sorted({printable(change.path) for change in in_ci})),
        secrets=tuple(sorted(map(printable, leaks))),
        dropped=tuple(printable(f"{commit.sha[:7]} {commit.subject}") for commit in dropped),
    )


async def _leaks(mirror: Mirror, copied: Copied, tip: str, public: Sequence[str]) -> set[str]:
    leaks = set()
    is_public: dict[bytes, bool] = {}
    async for item, content in contents(mirror, await new_objects(mirror, tip, public)):
        whole, values = await run_sync(_scan, mirror, copied, content)
        for value in values - is_public.keys():
            found = await mirror.run("grep", "-q", "-F", "-f", "-", *public, "--", stdin=value, ok=(0, 1))
            is_public[value] = found.code == 0
        if whole or not all(is_public[value] for value in values):
            leaks.add(f"the message of commit {item.sha[:7]}" if item.kind == "commit" else item.path or ".")
    return leaks


def _scan(mirror: Mirror, copied: Copied, content: bytes) -> tuple[bool, set[bytes]]:
    if (path := lfs.stored(mirror, content)) and path.stat().st_size:
        with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as large:
            return copied.is_one(large), copied.values_in(large) | copied.values_in(content)
    return copied.is_one(content), copied.values_in(content)
