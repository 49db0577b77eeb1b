"""How agents are shown: the table, the short rows, and the detail of one."""

import sys
import time
from collections.abc import Sequence
from textwrap import indent

from typer import get_terminal_size

from fleetctl.output import (
    Cell,
    column_widths,
    harmless,
    is_terminal,
    one_line,
    paint,
    shorten,
    table,
    width,
    write_json,
    write_lines,
)
from fleetd.protocol.types import AgentView, DaemonStatus

COLOURS = {
    "launching": "cyan",
    "running": "green",
    "idle": "yellow",
    "stuck": "red",
    "waiting": "yellow",
    "parked": "blue",
    "done": "magenta",
    "failed": "red",
    "stopped": "dim",
    "pending": "yellow",
    "passing": "green",
    "failing": "red",
}
NO_AGENTS = "No agents. Start one with `fleetctl launch org/repo#123`."
_HEADER = ("AGENT", "STATE", "PR", "CI", "COST", "AGE", "NOW")
# With less room than this beside it, the command that answers an agent goes on a line of its own.
_LEAST_NOW = 24


def age(since: float) -> str:
    elapsed = max(time.time() - since, 0)
    unit, size = next((u for u in (("d", 86400), ("h", 3600), ("m", 60)) if elapsed >= u[1]), ("s", 1))
    return f"{int(elapsed / size)}{unit}"


def warnings(daemon: DaemonStatus) -> list[str]:
    return [text for text in (daemon.config_error, *daemon.problems) if text]


def answer(view: AgentView) -> str:
    """The command that answers an agent, if it waits."""
    if view.ask and view.ask.kind != "question":
        return f"fleetctl approve {view.name}"
    return f"fleetctl message {view.name} TEXT" if view.ask or view.state == "waiting" else ""


def _state(view: AgentView) -> Cell:
    return view.state, COLOURS.get(view.state)


def _facts(view: AgentView) -> list[Cell]:
    ci = view.pr.ci if view.pr and view.pr.ci != "none" else ""
    pr = f"#{view.pr.number}" if view.pr else ""
    return [view.name, _state(view), pr, (ci, COLOURS.get(ci)), f"${view.cost_usd:.2f}", age(view.created_at)]


def agent_table(views: Sequence[AgentView]) -> list[str]:
    """The header, if any, and an entry for each agent. A terminal's width cuts NOW, but never the answer."""
    if not views:
        return []
    rows = [_facts(view) for view in views]
    room, margin = sys.maxsize, 0
    if is_terminal():
        margin = sum(size + 2 for size in column_widths([_HEADER[:-1], *rows]))
        room = get_terminal_size().columns - margin
    below = [""] * len(views)
    for index, view in enumerate(views):
        now, hint = one_line(view.now), f"  ({answer(view)})" if answer(view) else ""
        if hint and room - width(hint) < min(width(now), _LEAST_NOW):
            below[index], hint = "\n" + " " * min(margin, margin + room - width(hint)) + hint.lstrip(), ""
        rows[index].append(shorten(now, room - width(hint)) + hint)
    lines = table(rows, _HEADER)
    return lines[: -len(views)] + [
        line + rest for line, rest in zip(lines[-len(views) :], below, strict=True)
    ]


def agent_detail(view: AgentView) -> list[str]:
    pr, tokens = view.pr, view.tokens
    fields: dict[str, Cell | None] = {
        "name": view.name,
        "issue": f"{view.repo}#{view.issue}",
        "title": view.title,
        "state": _state(view),
        "reason": view.reason,
        "now": view.now,
        "pr": f"{pr.url} ({'draft' if pr.draft and pr.state == 'open' else pr.state})" if pr else None,
        "ci": (pr.ci, COLOURS.get(pr.ci)) if pr else None,
        "branch": view.branch,
        "worktree": "cleaned up" if view.cleaned else view.worktree,
        "profile": view.profile,
        "trusted": None if view.trusted else "no: an outsider wrote the issue",
        "pid": str(view.pid or ""),
        "ports": view.ports and "{}-{}".format(*view.ports),
        "cost": f"${view.cost_usd:.2f}",
        "tokens": f"{tokens.input:,} in, {tokens.output:,} out, "
        f"{tokens.cache_read:,} cache read, {tokens.cache_write:,} cache write",
        "age": age(view.created_at),
    }
    texts = {
        "notes": "\n".join(view.notes),
        "last words": view.last_words,
        "report": view.report,
        "asks": view.ask and view.ask.text,
        "answer": "\n".join(_answers(view)),
    }
    shown = fields if is_terminal() else fields | texts
    lines = table([[(name, "bold"), cell] for name, cell in shown.items() if cell])
    if is_terminal():
        for name, text in texts.items():
            if text:
                lines += ["", paint(name.capitalize(), "bold"), indent(harmless(text).rstrip(), "  ")]
    return lines


def _answers(view: AgentView) -> list[str]:
    if not view.ask or view.ask.kind == "question":
        return [answer(view)]
    always = [f"{answer(view)} --always  # remembers {one_line(view.ask.rule)}"] if view.ask.rule else []
    return [answer(view), *always, f"fleetctl deny {view.name} [REASON]"]


def write_agents(views: Sequence[AgentView], as_json: bool = False) -> None:
    """What a command that acted on agents prints."""
    if as_json:
        write_json(views)
    else:
        write_lines(table([[view.name, _state(view), view.title] for view in views]))


def write_agent(view: AgentView, as_json: bool) -> None:
    if as_json:
        write_json(view)
    else:
        write_agents([view])
