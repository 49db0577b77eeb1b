"""Tell which commits are safe on the remote, though they were squashed or rebased on the way."""

import os
import re

from msgspec import Struct

from fleetd.workspace.git import paths
from fleetd.workspace.repository import Repository

_MOST_TRIES = 50


class Published(Struct, frozen=True):
    """What the remote has now."""

    base: str
    tips: list[str]

    async def lacks(self, repository: Repository, tip: str) -> list[str]:
        """The commits up to `tip` whose work is not there."""
        commits = await repository.commits([tip], beyond=self.tips)
        return [] if not commits or await _merged(repository, tip, self.base) else commits


async def _merged(repository: Repository, tip: str, base: str) -> bool:
    """Whether merging `tip` adds nothing to the base, as it is or as it once was.

    Patch IDs would be quicker, but they overlook a change of white space.
    """
    if (fork := await repository.merge_base(tip, base)) is None:
        return False
    changed = set(paths((await repository.run("diff-tree", "-r", "-z", "--name-only", fork, tip)).stdout))
    if not changed:
        return False  # commits that cancel out say nothing about where they are
    for commit in (base, *await _possible_merges(repository, fork, base, changed)):
        merged = await repository.run("merge-tree", "--write-tree", commit, tip, ok=(0, 1, 128))
        tree = await repository.text("rev-parse", f"{commit}^{{tree}}")
        if merged.code == 0 and merged.stdout.decode().strip() == tree:
            return True
    return False


async def _possible_merges(repository: Repository, fork: str, base: str, changed: set[str]) -> list[str]:
    """The base's first commits to touch any of `changed`, from the point where it has touched them all."""
    log = await repository.run(
        *("log", "--first-parent", "--reverse", "--no-renames", "--name-only", "-z", "--format=/%H"),
        *(f"{fork}..{base}", "--"),
    )
    untouched, found = set(changed), []
    # No path starts with a slash.
    for commit, names in re.findall(r"/(\w{40})\0\n?((?:[^/][^\0]*\0)*)", os.fsdecode(log.stdout)):
        touched = changed.intersection(names.split("\0"))
        untouched -= touched
        if touched and not untouched:
            found.append(commit)
    return found[:_MOST_TRIES]
