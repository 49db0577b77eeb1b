"""The records: an agent, its run, its change and its outbox. They are stored as they stand here."""

from typing import Literal
from uuid import UUID, uuid5

from msgspec import Struct

from fleetd.core.lifecycle import HOLD_SLOT, Trigger
from fleetd.core.signals import Request, Usage
from fleetd.core.work import Handover
from fleetd.protocol.types import Ci, PrState, State

OPERATOR = "operator"
DAEMON = "fleetd"


class Need(Struct, frozen=True):
    """Why only the operator can move an agent on."""

    reason: str
    text: str


class Ending(Struct, frozen=True):
    """An intent, stored before any signal: end the run, then make this move."""

    trigger: Trigger
    reason: str | None = None
    text: str = ""


class Row(Struct, frozen=True, kw_only=True, tag_field="kind"):
    id: int = 0


class Message(Row, frozen=True, tag="message"):
    """With `answer`, the text is sent only if the run that asked is gone."""

    text: str
    sender: str
    prompt: bool = False
    interrupt: bool = False
    answer: "Answer | None" = None
    sent_to: int = 0  # the number of the last run that got it


class Answer(Struct, frozen=True):
    request: Request
    run: int
    allow: bool
    text: str = ""


class Action(Row, frozen=True, kw_only=True):
    """Something to do on GitHub. A blocked one holds up those behind it."""

    blocked: Need | None = None


class Push(Action, frozen=True, tag="push"):
    tip: str


class OpenPr(Action, frozen=True, tag="open_pr"):
    pass


class Comment(Action, frozen=True, tag="comment"):
    text: str


AnyAction = Push | OpenPr | Comment
AnyRow = Message | AnyAction


class Pr(Struct, frozen=True):
    id: str
    number: int
    url: str
    state: PrState
    draft: bool
    head: str
    ci: Ci = "none"
    checks: tuple[int, int] = (0, 0)  # finished, and in all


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

    @property
    def merged(self) -> bool:
        return self.pr is not None and self.pr.state == "merged"

    @property
    def open(self) -> bool:
        return self.pr is not None and self.pr.state == "open"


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

    ports: tuple[int, int] | None = None
    workspace: Literal["none", "made", "ready"] = "none"  # `ready` once `setup` has passed
    worked: bool = False  # until then, the worktree can hold nothing of the agent's
    removal: Literal["asked", "forced"] | None = None
    removal_error: str | None = None
    cleaned: bool = False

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
        return min(actions, key=lambda action: isinstance(action, Comment), default=None)

    @property
    def resting(self) -> bool:
        return not (self.run and self.run.busy) and not self.messages

    def uuid(self, purpose: str) -> str:
        """The same for the same purpose, so that a repeat after a crash is known for one."""
        return str(uuid5(UUID(self.key), purpose))

    def receipt_id(self, message: Message) -> str:
        # New for each run: the program would echo an id that it has seen, without acting on it.
        return self.uuid(f"message {message.id} run {self.runs}")

    def fresh(self, name: str, file: Handover | None) -> str | None:
        return file.text if file and (name, file.stamp) not in self.consumed else None
