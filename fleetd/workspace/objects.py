"""List and read what a range of commits adds."""

import os
import re
from collections.abc import AsyncIterator, Sequence

from msgspec import Struct

from fleetd.workspace.git import lines
from fleetd.workspace.repository import Repository

_BATCH_BYTES = 4 << 20


class Object(Struct, frozen=True):
    sha: str
    kind: str
    size: int
    path: str


class Change(Struct, frozen=True):
    """A path as a commit leaves it."""

    mode: str
    sha: str
    path: str


async def new_objects(repository: Repository, tip: str, beyond: Sequence[str]) -> list[Object]:
    listed = await repository.run("rev-list", "--objects", tip, "--ignore-missing", "--not", *beyond)
    described = await repository.run(
        "cat-file", "--batch-check=%(objectname) %(objecttype) %(objectsize) %(rest)", stdin=listed.stdout
    )
    rows = (os.fsdecode(row).split(" ", 3) for row in described.stdout.split(b"\n")[:-1])
    return [Object(sha, kind, int(size), path) for sha, kind, size, path in rows]


async def contents(repository: Repository, objects: Sequence[Object]) -> AsyncIterator[tuple[Object, bytes]]:
    """Reads a few megabytes at a time."""
    batch: list[Object] = []
    size = 0
    for item in objects:
        batch.append(item)
        size += item.size
        if size >= _BATCH_BYTES or item is objects[-1]:
            read = await repository.run("cat-file", "--batch=", stdin=lines(each.sha for each in batch))
            at = 0
            for each in batch:
                yield each, read.stdout[at + 1 : at + 1 + each.size]
                at += each.size + 2  # an empty header line before it, and a newline after
            batch, size = [], 0


async def changes(repository: Repository, tip: str, beyond: Sequence[str]) -> list[Change]:
    """What each commit changes. Of a merge, only where it differs from what git would have made."""
    found: list[Change] = []
    # Git cannot redo an octopus merge, so that answers for all that it brings in.
    for commits, merges in (("--max-parents=2", "remerge"), ("--min-parents=3", "first-parent")):
        log = await repository.run(
            *("log", "--format=", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=none"),
            *(commits, f"--diff-merges={merges}", "--raw"),
            *(tip, "--ignore-missing", "--not", *beyond, "--"),
        )
        found += _parse_raw(log.stdout)
    return found


async def between(repository: Repository, old: str, new: str, *flags: str) -> list[Change]:
    """Where the tree `new` differs from `old`."""
    listed = await repository.run("diff-tree", "-r", "-z", "--ignore-submodules=none", *flags, old, new)
    return _parse_raw(listed.stdout)


def _parse_raw(output: bytes) -> list[Change]:
    raw = re.findall(r":\d{6} (\d{6}) \w{40} (\w{40}) \w\0([^\0]+)\0", os.fsdecode(output))
    return [Change(*fields) for fields in raw]
