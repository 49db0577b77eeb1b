"""`watch`: the fleet as it changes."""

import os
import signal
import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from fleetctl import follow, views
from fleetctl.client import Connection, Disconnected, connect
from fleetctl.options import AGENT, AsJson
from fleetctl.output import is_terminal, one_line, paint, stream
from fleetctl.timeline import known, stream_events
from fleetd.protocol import methods
from fleetd.protocol.events import NoticeEvent
from fleetd.protocol.types import AgentView, DaemonStatus, Empty

_FRAME_SECONDS = 0.2
# Ages move on, and the daemon's problems come and go, without an event.
_REFRESH_SECONDS = 2
# The other screen, no cursor, and no wrapping, so that a line is always one row.
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"


def watch(
    agent: Annotated[str | None, AGENT] = None,
    after: Annotated[
        int | None,
        typer.Option("--after", metavar="SEQ", min=0, help="Print events, from just after this one."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Keep the status on screen, or stream events.

    A terminal gets a live view, with the last notice about the whole fleet. A pipe, --json and --after get
    an event a line. Ctrl-C only detaches.

    Examples:
      fleetctl watch
      fleetctl watch --json --after 0 | jq 'select(.kind == "state")'
    """
    connection = connect()
    name = None if agent is None else connection.call(methods.AGENT_GET, methods.AgentParams(agent)).name
    if as_json or after is not None or not is_terminal() or os.environ.get("TERM") == "dumb":
        stream_events(follow.events(connection, name, after), as_json, with_names=name is None)
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        stream(_ENTER)
        _LiveView(name).run(connection)
    finally:
        stream(_LEAVE)


class _LiveView:
    def __init__(self, name: str | None) -> None:
        self._name = name
        self._agents: list[AgentView] = []
        self._notice: list[str] = []

    def run(self, first: Connection) -> None:
        for connection in follow.connections(first, lambda news: self._draw([paint(news, "yellow")])):
            with suppress(Disconnected):
                connection.call(methods.EVENTS_SUBSCRIBE, methods.SubscribeParams(agent=self._name))
                while True:
                    self._refresh(connection)
                    self._await_change(connection)

    def _refresh(self, connection: Connection) -> None:
        if self._name:
            self._agents = [connection.call(methods.AGENT_GET, methods.AgentParams(self._name))]
        else:
            self._agents = connection.call(methods.AGENT_LIST, methods.ListParams())
        self._draw(self._notice + _footer(connection.call(methods.DAEMON_STATUS, Empty())))

    def _await_change(self, connection: Connection) -> None:
        """Return when there is something new to draw, but no sooner than a frame from now."""
        start, size, changed = time.monotonic(), typer.get_terminal_size(), False
        while (left := start + (_FRAME_SECONDS if changed else _REFRESH_SECONDS) - time.monotonic()) > 0:
            batch = connection.events(min(left, _FRAME_SECONDS))
            changed |= bool(batch) or typer.get_terminal_size() != size
            for event in known(batch):
                if isinstance(event, NoticeEvent):
                    self._notice = [f"{paint(views.local_time(event.at), 'dim')}  {one_line(event.text)}"]

    def _draw(self, footer: list[str]) -> None:
        if self._name and self._agents:
            entries = "\n".join(views.agent_detail(self._agents[0])).split("\n")
        else:
            entries = views.agent_table(self._agents) or [views.NO_AGENTS]
        height = typer.get_terminal_size().lines
        lines: list[str] = []
        for shown, entry in enumerate(entries):
            if len(lines) + entry.count("\n") + len(footer) + 2 > height:
                lines.append(paint(f"… and {len(entries) - shown} more", "dim"))
                break
            lines += entry.split("\n")
        else:
            lines.append("")
        # Each row is cleared as it is redrawn, since clearing the whole screen first would flicker.
        rows = (lines + footer + [""] * height)[:height]
        stream("\x1b[H" + "\n".join(f"\x1b[K{row}" for row in rows))


def _footer(daemon: DaemonStatus) -> list[str]:
    slots = (
        f"{daemon.slots_used} of {daemon.max_agents} slots in use, {daemon.queued} queued. Ctrl-C detaches."
    )
    return [*(paint(one_line(text), "yellow") for text in views.warnings(daemon)), paint(slots, "dim")]
