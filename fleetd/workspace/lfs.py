"""Move Git LFS content between the remote, the mirror and an agent's repository."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from fleetd.protocol.errors import FleetError
from fleetd.workspace import files
from fleetd.workspace.git import Git, Remote
from fleetd.workspace.layout import Layout
from fleetd.workspace.mirror import Mirror
from fleetd.workspace.objects import contents, new_objects

_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n")
_LARGEST_POINTER = 1024
_AT_ONCE = 500


def require(git: Git) -> None:
    if not _is_installed(git):
        raise FleetError("the repository uses Git LFS, and git-lfs is not on the daemon's PATH. Install it.")


def stored(mirror: Mirror, blob: bytes) -> Path | None:
    """The content in the mirror that `blob` points at, if it is a pointer."""
    pointer = _POINTER.match(blob[:_LARGEST_POINTER])
    path = _path(mirror, pointer[1].decode()) if pointer else None
    return path if path and path.exists() else None


def offline(mirror: Mirror) -> list[tuple[str, str]]:
    """Settings for a checkout from the mirror alone. The URL overrides a committed .lfsconfig."""
    return [("lfs.storage", str(mirror.path / "lfs")), ("lfs.url", mirror.path.as_uri())]


def take(layout: Layout, git_dir: Path) -> None:
    """Copy a repository's content to the mirror. Other agents use it, so it must be what its name says."""
    for name in files.names_below(git_dir, "lfs/objects"):
        oid = Path(name).name
        if not re.fullmatch("[0-9a-f]{64}", oid) or (target := _path(layout.mirror, oid)).exists():
            continue
        if source := files.open_regular(git_dir, name):
            with (
                source,
                TemporaryDirectory(dir=layout.state_dir) as folder,
                open(f"{folder}/new", "w+b") as new,
            ):
                shutil.copyfileobj(source, new)
                new.seek(0)
                if hashlib.file_digest(new, "sha256").hexdigest() == oid:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    Path(new.name).replace(target)


async def fetch(mirror: Mirror, remote: Remote, *shas: str) -> None:
    """Download these commits' content, which agents cannot do for want of a token."""
    uses = await mirror.run("grep", "-q", "filter=lfs", *shas, "--", ":(glob)**/.gitattributes", ok=(0, 1))
    if uses.code == 0 and _is_installed(mirror.git):
        await _run(mirror, remote, "fetch", "origin", *shas)


async def push(mirror: Mirror, remote: Remote, sha: str, beyond: Sequence[str]) -> None:
    """Upload the content that `sha` adds. Plain `git lfs push` would go through the whole history."""
    if not any(mirror.path.glob("lfs/objects/*")):
        return
    small = [item for item in await new_objects(mirror, sha, beyond) if item.size <= _LARGEST_POINTER]
    oids = [path.name async for _, blob in contents(mirror, small) if (path := stored(mirror, blob))]
    for start in range(0, len(oids), _AT_ONCE):
        await _run(mirror, remote, "push", "--object-id", "origin", *oids[start : start + _AT_ONCE])


async def _run(mirror: Mirror, remote: Remote, *args: str) -> None:
    require(mirror.git)
    config = [("remote.origin.url", remote.url), ("lfs.storage", "lfs"), ("lfs.locksverify", "false")]
    await mirror.run("lfs", *args, remote=remote, config=config)


def _is_installed(git: Git) -> bool:
    return shutil.which("git-lfs", path=git.env["PATH"]) is not None


def _path(mirror: Mirror, oid: str) -> Path:
    return mirror.path / "lfs/objects" / oid[:2] / oid[2:4] / oid
