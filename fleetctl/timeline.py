"""How events are shown: an object a line, a tab-separated line each, or a transcript on a terminal."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec import Raw

from fleetctl.output import harmless, is_terminal, json_text, one_line, paint, stream
from fleetctl.views import COLOURS, utc_time
from fleetd.protocol.events import (
    AnyEvent,
    MessageEvent,
    NoticeEvent,
    OutputEvent,
    PrEvent,
    StateEvent,
    TurnEvent,
)

_KIND_COLOURS = {
    "tool": "cyan",
    "result": "dim",
    "raw": "dim",
    "error": "red",
    "message": "blue",
    "notice": "yellow",
}


def stream_events(batches: Iterable[list[Raw]], as_json: bool, with_names: bool) -> None:
    for batch in batches:
        if as_json:
            stream(json_text(b"\n".join(batch)) + "\n")
        elif is_terminal():
            stream("".join(_for_terminal(event, with_names) for event in known(batch)))
        else:
            stream("".join(map(_for_pipe, known(batch))))


def known(batch: list[Raw]) -> Iterator[AnyEvent]:
    decoder: msgspec.json.Decoder[AnyEvent] = msgspec.json.Decoder(AnyEvent)
    for raw in batch:
        # A newer daemon may send kinds that this version does not know.
        with suppress(msgspec.ValidationError):
            yield decoder.decode(raw)


def _describe(event: AnyEvent) -> tuple[str, str]:
    match event:
        case OutputEvent():
            return event.type, event.text
        case StateEvent():
            state = f"{event.state} ({event.reason})" if event.reason else event.state
            return "state", f"{state}: {event.text}" if event.text else state
        case MessageEvent():
            text = f"{event.id} from {event.sender} {event.status}"
            return "message", f"{text}: {event.text}" if event.text else text
        case TurnEvent():
            end = "interrupted" if event.interrupted else f"failed: {event.error}" if event.error else "ended"
            return "turn", f"{end} (${event.cost_usd:.2f} so far)"
        case PrEvent():
            return "pr", f"#{event.number} {event.state}, CI {event.ci}: {event.url}"
        case NoticeEvent():
            return "notice", f"{event.topic}: {event.text}"
        case _:
            return "note", event.text


@lru_cache(maxsize=1)
def _timestamp(second: int) -> str:
    return utc_time(second)


def _for_pipe(event: AnyEvent) -> str:
    kind, text = _describe(event)
    return f"{event.seq}\t{_timestamp(int(event.at))}\t{event.agent}\t{kind}\t{one_line(text)}\n"


@lru_cache(maxsize=64)
def _margin(second: int, name: str, kind: str, colour: str | None) -> tuple[str, str]:
    """What goes before an event's first line, and before its others, so that none can pass for an event."""
    clock = time.strftime("%H:%M:%S", time.localtime(second))
    first = f"{paint(clock, 'dim')}  {name}{paint(kind.ljust(7), colour)}  "
    return first, "\n" + " " * len(f"{clock}  {name}{kind:7}  ")


def _for_terminal(event: AnyEvent, with_name: bool) -> str:
    kind, text = _describe(event)
    colour = COLOURS.get(event.state) if isinstance(event, StateEvent) else _KIND_COLOURS.get(kind)
    first, others = _margin(int(event.at), f"{event.agent or 'fleet'}  " if with_name else "", kind, colour)
    return first + harmless(text).rstrip().replace("\n", others) + "\n"
