"""Wait for an agent. Read from its events, so that nothing is missed however briefly it held."""

from collections.abc import Collection, Iterator

from msgspec import json
from msgspec.structs import replace

from fleetd.core.agent import Agent
from fleetd.protocol.events import AnyEvent, MessageEvent, StateEvent, TurnEvent
from fleetd.protocol.types import ENDED, State
from fleetd.store import events
from fleetd.supervisor.services import Services

_EVENT: json.Decoder[AnyEvent] = json.Decoder(AnyEvent)


def events_after(services: Services, id: int, after: int) -> Iterator[AnyEvent]:
    while True:
        page, after = events.page(services.db, after, id, output=False)
        if not page:
            return
        yield from map(_EVENT.decode, page)


def _goes_no_further(agent: Agent) -> bool:
    return (agent.state == "waiting" or agent.state in ENDED) and not agent.ending


async def state(services: Services, id: int, states: Collection[State]) -> Agent:
    ledger = services.ledger
    while (agent := ledger.get(id)).state not in states and not _goes_no_further(agent):
        seq = ledger.seq
        await ledger.changed(id)
        for event in events_after(services, id, seq):
            if isinstance(event, StateEvent) and event.state in states:
                return replace(ledger.get(id), state=event.state, reason=event.reason, detail=event.text)
    return agent


async def reply(services: Services, id: int, message: int) -> str | None:
    seq, delivered = 0, False
    while True:
        for event in events_after(services, id, seq):
            seq = event.seq
            if isinstance(event, MessageEvent):
                delivered |= (event.id, event.status) == (message, "delivered")
            elif isinstance(event, TurnEvent) and delivered and not event.interrupted and not event.error:
                return event.text
        if _goes_no_further(services.ledger.get(id)):
            return None
        await services.ledger.changed(id)
