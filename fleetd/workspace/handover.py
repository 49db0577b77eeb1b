"""The files that an agent and the daemon leave for each other in `.fleet/`."""

import os
from io import TextIOWrapper
from pathlib import Path, PurePath

from fleetd.core.work import Handover
from fleetd.protocol.errors import FleetError
from fleetd.workspace import files

LONGEST = 60_000  # GitHub takes 65,536 characters, and the daemon adds a few lines


def read(worktree: Path, name: str) -> Handover | None:
    """Reads one character past `LONGEST` at most."""
    if (file := files.open_regular(worktree, f".fleet/{name}.md")) is None:
        return None
    with TextIOWrapper(file, encoding="utf-8-sig", errors="replace") as reader:
        stamp = files.stamp(os.fstat(file.fileno()))
        text = reader.read(LONGEST + 1)
    return Handover(text, stamp) if text.strip() or len(text) > LONGEST else None


def discard(worktree: Path, name: str, stamp: str) -> None:
    with files.if_possible(), files.parent_of(worktree, f".fleet/{name}.md") as (folder, last):
        if files.stamp(os.stat(last, dir_fd=folder, follow_symlinks=False)) == stamp:
            os.unlink(last, dir_fd=folder)


def make_folder(worktree: Path) -> None:
    """Make `.fleet/` and have git ignore it, unless that is so."""
    if ignore := files.open_regular(worktree, ".fleet/.gitignore"):
        ignore.close()
    else:
        files.replace(worktree, ".fleet/.gitignore", b"*\n")


def put(worktree: Path, name: str, content: bytes) -> None:
    parts = PurePath(name).parts
    if not parts or "\0" in name or any(part.startswith((".", "/")) for part in parts):
        raise FleetError(f"{name!r} is not a name for a file in .fleet/")
    make_folder(worktree)
    files.replace(worktree, f".fleet/{name}", content)
