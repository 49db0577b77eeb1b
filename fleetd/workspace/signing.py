"""Sign an agent's commits, as copies in the mirror."""

from collections.abc import Sequence

from fleetd.protocol.errors import FleetError
from fleetd.workspace.checkout import Author
from fleetd.workspace.git import GitError, Identity
from fleetd.workspace.layout import Layout


async def signed_copies(layout: Layout) -> dict[str, str]:
    """Original to copy. A signature differs each time that it is made, so each copy is kept by a ref."""
    refs = await layout.mirror.refs(f"{layout.refs}/signed")
    return {ref.rpartition("/")[2]: sha for ref, sha in refs.items()}


async def with_originals(layout: Layout, tips: Sequence[str]) -> list[str]:
    """`tips`, and the commits whose signed copies they hold."""
    copies = await signed_copies(layout)
    beyond = set(await layout.mirror.commits(copies.values(), beyond=tips)) if copies else set()
    return [*tips, *(original for original, copy in copies.items() if copy not in beyond)]


async def sign(layout: Layout, tip: str, author: Author) -> str:
    if author.signing is None:
        return tip
    mirror = layout.mirror
    copies = await signed_copies(layout)
    # What came from the remote stays as it is, a person's commit that the agent took in above all.
    fetched = await mirror.refs("refs/heads", f"{layout.refs}/remote")
    for sha in await mirror.commits([tip], beyond=[*fetched.values(), *copies, *copies.values()]):
        copies[sha] = await _copy(layout, sha, copies, author)
        await mirror.set_ref(f"{layout.refs}/signed/{sha}", copies[sha])
    return copies.get(tip, tip)


async def _copy(layout: Layout, sha: str, copies: dict[str, str], signer: Author) -> str:
    shown = await layout.mirror.run(
        "log", "-1", "--date=raw", "--pretty=format:%T%n%P%n%an%n%ae%n%ad%n%cd%n%B", sha, "--"
    )
    *header, message = shown.stdout.split(b"\n", 6)
    tree, parents, name, email, authored, committed = (field.decode(errors="replace") for field in header)
    dates = {"GIT_AUTHOR_DATE": f"@{authored}", "GIT_COMMITTER_DATE": f"@{committed}"}
    try:
        return await layout.mirror.text(
            *("commit-tree", "--gpg-sign", tree),
            *(part for parent in parents.split() for part in ("-p", copies.get(parent, parent))),
            config=(signer.signing or {}).items(),
            env=Identity(name, email).env("AUTHOR") | signer.env("COMMITTER") | dates,
            stdin=message,
        )
    except GitError as error:
        raise FleetError(
            f"cannot sign the agent's commits: {error.words}\n"
            "The daemon cannot ask for a passphrase: unlock the key in gpg-agent or ssh-agent."
        ) from error
