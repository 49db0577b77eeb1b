"""The entries of an agent's timeline, as stored and as sent to subscribers."""

from typing import Literal

from msgspec import Struct

from fleetd.protocol.types import Ci, PrState, State


class Event(Struct, tag_field="kind", kw_only=True, gc=False):
    """The store fills in these three. Clients must ignore kinds that they do not know."""

    seq: int = 0
    at: float = 0.0
    agent: str = ""


class StateEvent(Event, tag="state"):
    """The agent's state, or the reason for it, changed."""

    state: State
    reason: str | None
    text: str


class OutputEvent(Event, tag="output"):
    """The agent said something, called a tool, got a result, or printed a line outside its protocol."""

    type: Literal["text", "tool", "result", "error", "raw"]
    text: str


class MessageEvent(Event, tag="message"):
    """A message to the agent moved on. Only `queued` carries the text."""

    id: int
    status: Literal["queued", "sent", "delivered"]
    sender: str
    text: str = ""


class TurnEvent(Event, tag="turn"):
    """A turn ended, with these last words, and the agent's cost so far."""

    text: str
    cost_usd: float
    error: str | None = None
    interrupted: bool = False


class PrEvent(Event, tag="pr"):
    """The pull request was opened, or its state or its checks changed."""

    number: int
    url: str
    state: PrState
    ci: Ci


class NoteEvent(Event, tag="note"):
    """Anything else worth a line: a push, an approval, a retry, a clean-up."""

    text: str


class NoticeEvent(Event, tag="notice"):
    """News of the whole fleet, so `agent` is empty."""

    topic: Literal["limit", "cooloff", "login", "budget", "resources", "paused", "resumed"]
    text: str


AnyEvent = NoticeEvent | StateEvent | OutputEvent | MessageEvent | TurnEvent | PrEvent | NoteEvent
