"""Follow other people's commits through rebases, by redoing each as a cherry-pick."""

from collections.abc import Sequence

from msgspec import Struct

from fleetd.workspace.git import DAEMON, paths
from fleetd.workspace.objects import Change, changes
from fleetd.workspace.repository import Repository

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_MOST_TRIES = 20
_MOST_PATHS = 200
# With fixed dates, asking the same question again adds no object to the mirror.
_SCRATCH = DAEMON.env("AUTHOR") | DAEMON.env("COMMITTER")
_SCRATCH |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "@0 +0000")


class Commit(Struct, frozen=True):
    """One that is no merge."""

    sha: str
    parent: str  # empty for a root
    authored: str
    subject: str

    @property
    def before(self) -> str:
        return self.parent or _EMPTY_TREE

    def resembles(self, other: "Commit") -> bool:
        """A rebase keeps these. So does an amendment, so they prove nothing about the content."""
        return (self.authored, self.subject) == (other.authored, other.subject)


class Pick(Struct, frozen=True):
    """The outcome of a cherry-pick."""

    tree: str
    conflicts: set[str]


async def foreign(repository: Repository, sha: str, pushed: str | None, base: str) -> list[str]:
    ours = await _log(repository, "--ignore-missing", pushed or base, "--not", base)
    found = []
    for commit in await _log(repository, "--reverse", sha, "--ignore-missing", "--not", base, pushed or base):
        for original in filter(commit.resembles, ours):
            if not await _differences(repository, original, commit.before, commit.sha):
                break
        else:
            found.append(commit.sha)
    return found


async def dropped(repository: Repository, tip: str, theirs: Sequence[str], base: str) -> list[Commit]:
    """Those of `theirs` whose changes neither `tip` nor the base has, or once had."""
    missing = set(await repository.commits(theirs, beyond=[tip, base])) if theirs else set()
    commits = await _named(repository, [sha for sha in theirs if sha in missing])
    return [commit for commit in commits if not await _survives(repository, commit, tip, base)]


async def carried(
    repository: Repository, tip: str, theirs: Sequence[str], public: Sequence[str]
) -> list[Change]:
    """The changes beyond `public` that are just what a rebase of one of `theirs` makes."""
    found = []
    originals = await _named(repository, theirs)
    for commit in await _log(repository, tip, "--not", *public) if originals else ():
        if original := next(filter(commit.resembles, originals), None):
            own = await _differences(repository, original, commit.before, commit.sha)
            made = await changes(repository, commit.sha, [commit.parent] if commit.parent else [])
            found += [change for change in made if change.path not in own]
    return found


async def _survives(repository: Repository, commit: Commit, tip: str, base: str) -> bool:
    if not await _differences(repository, commit, tip, tip):
        return True
    # Later commits may have changed the same lines, so look for the one that brought the change.
    touched = sorted(await _changed(repository, commit.before, commit.sha))[:_MOST_PATHS]
    others = await _log(repository, "--full-history", tip, base, "--not", commit.sha, touching=touched)
    for other in sorted(others, key=lambda other: not commit.resembles(other))[:_MOST_TRIES]:
        lacking = await _differences(repository, commit, other.sha, other.sha)
        if commit.resembles(other):
            if lacking <= (await _pick(repository, commit, other.before)).conflicts:
                return True
        elif not lacking and await _differences(repository, commit, other.before, other.before):
            return True
    return False


async def _differences(repository: Repository, commit: Commit, onto: str, expected: str) -> set[str]:
    """The paths where picking `commit` onto `onto` does not give `expected`."""
    pick = await _pick(repository, commit, onto)
    return pick.conflicts | await _changed(repository, pick.tree, expected)


async def _pick(repository: Repository, commit: Commit, onto: str) -> Pick:
    # Before git 2.40 the merge base cannot be given, so `onto` is made a sibling of the commit.
    parent = ("-p", commit.parent) if commit.parent else ()
    sibling = await repository.text("commit-tree", f"{onto}^{{tree}}", *parent, env=_SCRATCH)
    merged = await repository.run(
        *("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories"),
        *(sibling, commit.sha),
        ok=(0, 1),
    )
    tree, *conflicts = paths(merged.stdout)
    return Pick(tree, set(conflicts))


async def _changed(repository: Repository, one: str, other: str) -> set[str]:
    listed = await repository.run(
        "diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", one, other
    )
    return set(paths(listed.stdout))


async def _named(repository: Repository, shas: Sequence[str]) -> list[Commit]:
    return await _log(repository, "--no-walk=unsorted", *shas) if shas else []


async def _log(repository: Repository, *args: str, touching: Sequence[str] = ()) -> list[Commit]:
    specs = (f":(literal){path}" for path in touching)
    listed = await repository.run(
        "log", "--no-merges", "-z", "--format=%H%n%P%n%ae %at%n%s", *args, "--", *specs
    )
    return [Commit(*entry.split("\n", 3)) for entry in paths(listed.stdout)]
