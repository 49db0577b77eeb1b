"""The task that tells the operator: on the desktop, and through the `notify` command."""

import logging
import shutil
import sys
from collections.abc import Sequence

import anyio
from msgspec import json
from msgspec.structs import replace

from fleetd.config.settings import Notify
from fleetd.process.command import run_command
from fleetd.protocol.errors import FleetError
from fleetd.protocol.events import AnyEvent, NoticeEvent, PrEvent, StateEvent
from fleetd.supervisor.services import Services

log = logging.getLogger(__name__)

GATHER = 0.25
TIMEOUT = 30.0
MAX_POP_UPS = 3
_EVENT: json.Decoder[AnyEvent] = json.Decoder(AnyEvent)
_APPLESCRIPT = "on run a\ndisplay notification (item 2 of a) with title (item 1 of a)\nend run"


def _topic(event: AnyEvent) -> str | None:
    if isinstance(event, StateEvent):
        return event.state
    return event.topic if isinstance(event, NoticeEvent) else "pr" if isinstance(event, PrEvent) else None


async def run(services: Services) -> None:
    """It reads the event log from a stored place, so a crash can repeat a notice but not lose one."""
    ledger = services.ledger
    async for page in ledger.follow(ledger.fleet.notified, None, output=False):
        events, settings = [_EVENT.decode(line) for line in page], services.config.notify
        urgent = [event for event in events if _topic(event) in Notify().events]
        if settings.desktop and urgent:
            await _pop_up(services, urgent)
        for line, event in zip(page, events, strict=True):
            if settings.command and _topic(event) in settings.events:
                services.report(
                    "notify", await _call(services, ["/bin/sh", "-c", settings.command], line + b"\n")
                )
        if not settings.command:
            services.report("notify", None)
        with ledger.edit_fleet(durable=False) as draft:
            draft.fleet = replace(draft.fleet, notified=events[-1].seq)
        await anyio.sleep(GATHER)


async def _pop_up(services: Services, events: list[AnyEvent]) -> None:
    import html  # its table of entities is half a megabyte, which a server has no use for

    notes = [
        (f"fleetd: {event.agent} {'failed' if event.state == 'failed' else 'needs you'}", event.text)
        if isinstance(event, StateEvent)
        else ("fleetd", getattr(event, "text", ""))
        for event in events
    ]
    if len(notes) > MAX_POP_UPS:
        notes = [(f"fleetd: {len(notes)} things need you", "Run fleetctl status")]
    for title, text in notes:
        text = " ".join("".join(c if c.isprintable() else " " for c in text[:200]).split())
        # As arguments, never as script; and a desktop's notification takes markup.
        linux = [
            "notify-send",
            "--app-name=fleetd",
            "--",
            title,
            html.escape(text, quote=False).replace("\\", "\\\\"),
        ]
        argv = ["osascript", "-e", _APPLESCRIPT, title, text] if sys.platform == "darwin" else linux
        if shutil.which(argv[0], path=services.env.get("PATH")):
            await _call(services, argv, b"")  # on a server there is no desktop, and that is no problem


async def _call(services: Services, argv: Sequence[str], stdin: bytes) -> str | None:
    """Returns what went wrong."""
    try:
        done = await run_command(argv, env=services.env, timeout=TIMEOUT, stdin=stdin)
        fault = done.code and f"status {done.code}: {done.stderr[-300:]}"
    except FleetError as error:
        fault = str(error)
    if fault:
        log.warning("a notice could not be sent: %s", fault)
    return f"notify.command failed: {fault}" if fault else None
