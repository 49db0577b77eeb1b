"""The record of a branch on GitHub and its pull request. It is stored as it stands here."""

from msgspec import Struct

from fleetd.protocol.types import Ci, PrState


class Pr(Struct, frozen=True):
    id: str
    number: int
    url: str
    state: PrState
    draft: bool
    head: str
    ci: Ci = "none"
    checks: tuple[int, int] = (0, 0)  # finished, and in all
    gate: str = "UNKNOWN"  # GitHub's mergeStateStatus
    decision: str | None = None  # its reviewDecision
    queued: bool = False
    base: str | None = None


class Remark(Struct, frozen=True, kw_only=True):
    """A review or a comment. `where` is in words: "on src/a.py:12", "on the issue"."""

    id: str
    author: str
    text: str
    url: str
    where: str
    trusted: bool
    bot: bool = False
    thread: str | None = None
    demands: bool = False  # a request for changes
    moot: bool = False  # ours, hidden, dismissed or resolved


class Change(Struct, kw_only=True):
    """A branch on GitHub and its pull request."""

    key: str
    branch: str
    base: str
    fork: str | None = None  # where it is pushed, if not to the repository itself
    description: str | None = None  # the agent's pr.md
    published: str | None = None  # the agent's commit that was last pushed
    pushed: str | None = None  # the same commit on GitHub, which differs if it was signed
    arrived: bool = False  # GitHub has shown `pushed` as the head of the pull request
    pr: Pr | None = None
    replaces: tuple[str, ...] = ()  # the agent's earlier pull requests, which are not to be adopted
    head_at: float = 0.0  # when its head was pushed, or first seen
    old_head: str | None = None  # the head before our last push, which GitHub may show for a moment more
    theirs: tuple[str, ...] = ()  # other people's commits that were taken in
    moved: str | None = None  # another's push that the agent was told to rebase onto

    # The fingerprints that the poller last saw. None has it look again; `stale` asks for the details.
    issue_pulse: str | None = None
    pr_pulse: str | None = None
    stale: bool = False
    missed: bool = False  # the last details came when the agent could not take them

    seen: frozenset[str] = frozenset()  # the remarks that have been dealt with
    withheld: tuple[tuple[int, Remark], ...] = ()
    withholdings: int = 0
    threads: tuple[str, ...] = ()  # the agent knows a thread by its place here

    failures: int = 0  # red commits that the agent was woken for since the last green one
    failed_at: str | None = None  # the last of those
    reruns: tuple[tuple[str, int], ...] = ()  # this head's checks that were re-run: name and job
    rerun_at: float = 0.0
    conflicts: int = 0  # wakes for a conflict since it last had none
    bot_rounds: int = 0  # wakes for bots' comments since a person last spoke
    objections: tuple[str, ...] = ()  # whose request for changes stands
    conflict_at: str | None = None  # the head that the agent was told has a conflict
    updating: bool = False  # it was brought up to date, and CI has yet to answer

    held: bool = False
    auto_merge: bool | None = None  # None: as the repository's config says
    merge_asked: bool = False
    merge_refused: str | None = None  # why `agent.merge` could not
    merge_blocked: str | None = None  # GitHub's own refusal of this head
    enqueued: bool = False
    obstacle: str | None = None  # why it was not merged automatically, when last considered

    @property
    def merged(self) -> bool:
        return self.pr is not None and self.pr.state == "merged"

    @property
    def unmerged(self) -> bool:
        """Open, or closed and so able to be reopened."""
        return self.pr is not None and self.pr.state != "merged"

    @property
    def open(self) -> bool:
        return self.pr is not None and self.pr.state == "open"
