"""The files that an agent leaves in `.fleet/`."""

import os
from io import TextIOWrapper
from pathlib import Path

from fleetd.core.work import Handover
from fleetd.workspace import files

LONGEST = 60_000  # GitHub takes 65,536 characters, and the daemon adds a few lines


def read(worktree: Path, name: str) -> Handover | None:
    """Reads one character past `LONGEST` at most."""
    if (file := files.open_regular(worktree, f".fleet/{name}.md")) is None:
        return None
    with TextIOWrapper(file, encoding="utf-8-sig", errors="replace") as reader:
        stamp = _stamp(os.fstat(file.fileno()))
        text = reader.read(LONGEST + 1)
    return Handover(text, stamp) if text.strip() or len(text) > LONGEST else None


def discard(worktree: Path, name: str, stamp: str) -> None:
    try:
        with files.parent_of(worktree, f".fleet/{name}.md") as (folder, last):
            if _stamp(os.stat(last, dir_fd=folder, follow_symlinks=False)) == stamp:
                os.unlink(last, dir_fd=folder)
    except OSError as error:
        if error.errno not in files.NOT_THERE:
            raise


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"
