"""What the daemon finds in a worktree, and in the commits that it would publish."""

from msgspec import Struct


class Handover(Struct, frozen=True):
    """A file that the agent left in `.fleet/`. `stamp` differs each time that the file is written."""

    text: str
    stamp: str


class Work(Struct, frozen=True, kw_only=True):
    """A worktree at one moment."""

    tip: str  # the commit at the tip of the agent's branch
    commits: int  # how many commits the branch has that the base has not
    unfinished: str | None = None  # for the agent: "uncommitted changes in a.py, b.py", "a rebase under way"
    pr: Handover | None = None
    reply: Handover | None = None
    report: Handover | None = None


class Risks(Struct, frozen=True):
    """What the operator must see before a push."""

    workflows: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()  # other people's commits that it would erase: "abc1234 subject"
