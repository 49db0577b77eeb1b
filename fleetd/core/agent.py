"""The record of an agent and its run. It is stored as it stands here."""

from typing import Literal
from uuid import UUID, uuid5

from msgspec import Struct

from fleetd.core.change import Change
from fleetd.core.lifecycle import HOLD_SLOT, Trigger
from fleetd.core.rows import (
    AnyAction,
    AnyRow,
    Comment,
    Dequeue,
    Message,
    Need,
)
from fleetd.core.signals import Request, Usage
from fleetd.core.work import Handover
from fleetd.protocol.types import ENDED, Billing, State

OPERATOR = "operator"
DAEMON = "fleetd"

# Needs that follow from the state of the pull request, and pass when that does.
PR_NEEDS = ("ci_blocked", "conflict", "merge_blocked")


class Ending(Struct, frozen=True):
    """An intent, stored before any signal: end the run, then make this move."""

    trigger: Trigger
    reason: str | None = None
    text: str = ""


class Snooze(Struct, frozen=True):
    """Why an agent with work to do is parked. Times are the wall clock's; a pause has no `until`."""

    reason: str
    text: str
    since: float
    until: float | None


class Run(Struct, kw_only=True):
    """One process of an agent, and what its output has said up to `offset`."""

    number: int
    session: str
    pid: int | None = None
    started: float = 0.0
    offset: int = 0
    heard: bool = False
    in_turn: bool = False
    engaged: bool = False
    background: int = 0
    had_background: bool = False
    tools: tuple[str, ...] = ()
    closing: bool = False
    worked: bool = False
    probe: bool = False  # it began while its profile was held back
    billing: Billing = "unknown"
    resets_at: float | None = None  # of the usage limit that it last reported as reached

    @property
    def busy(self) -> bool:
        return self.in_turn or self.engaged


class Issue(Struct, frozen=True, kw_only=True):
    id: str
    repo: str
    repo_url: str
    number: int
    title: str
    can_push: bool
    trusted: bool
    closed: bool = False
    links: tuple[int, ...] = ()  # its parent, and the issues that it refers to

    @property
    def ref(self) -> str:
        return f"{self.repo}#{self.number}"


class Blocker(Struct, frozen=True):
    ref: str
    id: str | None  # None if it cannot be read, which is no proof that it is closed


class Intake(Struct, frozen=True):
    """The label that an agent was launched for, and the issue that bears it: its own, or a parent."""

    label: str
    repo: str
    number: int


class Agent(Struct, kw_only=True):
    """Read-only, except as the copy inside a `Draft`."""

    id: int
    key: str  # a UUID: names its processes, its refs and its comments
    name: str
    issue: Issue
    profile: str
    driver: str
    branch: str  # in its worktree; the change may have had to take another name on GitHub
    root: str  # its own directory, which holds the worktree
    worktree: str
    change: Change
    outbox: tuple[AnyRow, ...] = ()
    rows: int = 0

    state: State = "queued"
    reason: str | None = "slot"
    detail: str = ""
    created_at: float = 0.0
    changed_at: float = 0.0
    rank: int = 0  # its place in the queue
    ending: Ending | None = None
    need: Need | None = None
    trouble: str | None = None  # why publishing is being tried again
    notes: tuple[str, ...] = ()

    blockers: tuple[Blocker, ...] = ()
    cycle: str | None = None
    ignore_blockers: bool = False
    intake: Intake | None = None
    wording: str = ""  # a digest of the issue's title and body
    vetted: str | None = None  # the wording that the operator approved

    ports: tuple[int, int] | None = None
    workspace: Literal["none", "shelved", "made", "ready"] = "none"  # `ready` once `setup` has passed
    worked: bool = False  # until then, the worktree can hold nothing of the agent's
    removal: Literal["asked", "forced"] | None = None
    removal_error: str | None = None
    cleaned: bool = False
    chore: Literal["shelve", "restore"] | None = None
    chore_error: str | None = None
    snapshot: str | None = None
    rescued: bool = False  # a forced clean-up left work that only the snapshot has
    turns: int = 0
    saved_turns: int = 0  # how many had begun when the snapshot was made

    session: str | None = None
    runs: int = 0
    run: Run | None = None
    requests: tuple[Request, ...] = ()
    grants: tuple[str, ...] = ()  # rules that are approved for one use
    nudged: bool = False
    doing: str = ""
    last_words: str = ""
    reading: Usage = Usage()  # the program's own totals, as last seen
    spent: Usage = Usage()
    forgiven: float = 0.0  # what it had spent when the operator last granted it another budget
    exempt_at: float = 0.0  # when the operator let it go past that day's budget
    snooze: Snooze | None = None
    crashes: int = 0  # since it last ended a turn
    cooloffs: int = 0  # that it set off since it last made progress

    settled: bool = False  # what its last turn left behind has been dealt with
    reminded: tuple[str, ...] = ()
    consumed: tuple[tuple[str, str], ...] = ()  # name and stamp of the `.fleet/` files last taken
    report: str | None = None

    @property
    def holds_slot(self) -> bool:
        return self.state in HOLD_SLOT or self.run is not None

    @property
    def messages(self) -> list[Message]:
        return sorted((row for row in self.outbox if isinstance(row, Message)), key=lambda m: not m.prompt)

    @property
    def action(self) -> AnyAction | None:
        """The next thing to do on GitHub. A comment speaks of the commits, so it goes behind their push."""
        actions = (row for row in self.outbox if not isinstance(row, Message))
        return min(actions, key=lambda a: (not isinstance(a, Dequeue), isinstance(a, Comment)), default=None)

    @property
    def resting(self) -> bool:
        return not (self.run and self.run.busy) and not self.messages

    @property
    def live(self) -> bool:
        return self.ending.trigger == Trigger.RESTART if self.ending else self.state not in ENDED

    def uuid(self, purpose: str) -> str:
        """The same for the same purpose, so that a repeat after a crash is known for one."""
        return str(uuid5(UUID(self.key), purpose))

    def receipt_id(self, message: Message) -> str:
        # New for each run: the program would echo an id that it has seen, without acting on it.
        return self.uuid(f"message {message.id} run {self.runs}")

    def fresh(self, name: str, file: Handover | None) -> str | None:
        return file.text if file and (name, file.stamp) not in self.consumed else None
