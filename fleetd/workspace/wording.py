"""Counts and file names, as they appear in messages."""

import os
from collections.abc import Sequence

_NAMED = 3


def printable(name: str) -> str:
    """A file name may hold bytes that are not UTF-8, and so cannot be stored or sent as they are."""
    return os.fsencode(name).decode(errors="replace")


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return printable(", ".join(names[:_NAMED])) + more


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"1 {one}" if count == 1 else f"{count} {many or one + 's'}"


def on_no_remote(count: int) -> str:
    return f"{counted(count, 'commit that is', 'commits that are')} on no remote"


def loose(
    modified: Sequence[str], untracked: Sequence[str], operation: str | None, stashes: Sequence[str]
) -> list[str]:
    """The work that is on no branch."""
    by_kind = {"modified file": modified, "untracked file": untracked}
    found = [f"{counted(len(names), kind)} ({some(names)})" for kind, names in by_kind.items() if names]
    if operation:
        found.append(operation)
    if stashes:
        found.append(counted(len(stashes), "stash", "stashes"))
    return found
