"""What an agent program's output means, in terms that hold for every driver."""

from typing import Any, Literal

from msgspec import Struct

from fleetd.protocol.types import Billing, Tokens, Window

# A usage limit or spent credit; an error of the provider that passes by itself; a refused login or key.
Cause = Literal["limit", "cooloff", "login"]


class Request(Struct, frozen=True):
    """Something that the agent cannot go on without.

    `text` shows the operator everything that an approval allows. Two permissions with the same `rule` are
    the same permission, in any worktree of a repository. `payload` is what the driver needs to answer.
    """

    id: str
    kind: Literal["permission", "question"]
    text: str
    rule: str = ""
    tool_id: str = ""
    payload: Any = None


class TurnStarted(Struct, gc=False):
    session: str
    billing: Billing = "unknown"


class TurnEnded(Struct, gc=False):
    text: str
    error: str | None = None
    interrupted: bool = False
    cause: Cause | None = None  # of the error, if it is not the agent's own
    resets_at: float | None = None  # of a limit, if the error says


class Limits(Struct):
    """The program reported these usage windows. `reached` is the one that refuses requests, if any."""

    windows: tuple[Window, ...]
    reached: Window | None = None


class Engaged(Struct, gc=False):
    """Whether the program says that it is working, which a subagent keeps true past the end of a turn."""

    busy: bool


class Background(Struct, gc=False):
    """How many background tasks there are now."""

    tasks: int


class Receipt(Struct, gc=False):
    """The message with this id is in the conversation."""

    id: str


class Said(Struct, gc=False):
    text: str


class Thought(Struct, gc=False):
    """The model is making progress, with nothing to show."""


class ToolStarted(Struct, gc=False):
    id: str
    text: str


class ToolEnded(Struct, gc=False):
    id: str
    text: str
    failed: bool = False


class Asked(Struct):
    request: Request


class Withdrawn(Struct, gc=False):
    id: str


class Usage(Struct, frozen=True):
    """The program's own running totals. They may start above zero in a resumed run, and may fall back."""

    usd: float = 0.0
    tokens: Tokens = Tokens()


class SessionLost(Struct, gc=False):
    """The conversation that was to be resumed is gone."""


class Notice(Struct, gc=False):
    """Worth a line in the timeline, but no sign of progress: a retry of the model's API, say."""

    text: str


class Unparsed(Struct, gc=False):
    """A line outside the protocol."""

    text: str


Signal = (
    TurnStarted
    | TurnEnded
    | Engaged
    | Background
    | Receipt
    | Said
    | Thought
    | ToolStarted
    | ToolEnded
    | Asked
    | Withdrawn
    | Usage
    | Limits
    | SessionLost
    | Notice
    | Unparsed
)
