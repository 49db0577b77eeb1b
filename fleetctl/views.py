"""How agents are shown: the table, the short rows, and the detail of one."""

import sys
import time
from collections.abc import Sequence

from typer import get_terminal_size

from fleetctl.output import (
    Cell,
    column_widths,
    counted,
    is_terminal,
    one_line,
    paint,
    quoted,
    shorten,
    table,
    width,
    write_json,
    write_lines,
)
from fleetd.protocol.types import ENDED, AgentView, CommentView, DaemonStatus, DiskUse, GitHubHealth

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
_FACTS = ("AGENT", "STATE", "PR", "CI", "COST", "AGE")
# With less room than this beside it, the command that answers an agent goes on a line of its own.
_LEAST_NOW = 24


def age(since: float) -> str:
    elapsed = max(time.time() - since, 0)
    unit, size = next((u for u in (("d", 86400), ("h", 3600), ("m", 60)) if elapsed >= u[1]), ("s", 1))
    return f"{int(elapsed / size)}{unit}"


def local_time(moment: float) -> str:
    local = time.localtime(moment)
    return time.strftime("%H:%M" if local[:3] == time.localtime()[:3] else "%a %d %b %H:%M", local)


def utc_time(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def _size(count: int) -> str:
    if not is_terminal():
        return str(count)
    from rich.filesize import decimal

    return decimal(count)


def disk_totals(disk: DiskUse) -> list[str]:
    """In a pipe they are rows of the agents' table, whose names all end in a number."""
    totals = {
        "agents": sum(disk.agents.values()),
        "mirrors": disk.mirrors,
        "state": disk.state,
        "free": disk.free,
    }
    if is_terminal():
        return ["Disk: " + ", ".join(f"{name} {_size(count)}" for name, count in totals.items())]
    return table([[name, *[""] * len(_FACTS[1:]), _size(count), ""] for name, count in totals.items()])


def warnings(daemon: DaemonStatus) -> list[str]:
    paused = "the fleet is paused; run `fleetctl resume`" if daemon.paused else None
    return [text for text in (paused, daemon.config_error, *daemon.problems) if text]


def polling(health: GitHubHealth) -> str:
    polled = "not polled yet" if health.polled_at is None else f"polled {age(health.polled_at)} ago"
    points = (
        counted(health.points, "point")
        if health.budget is None
        else f"{health.points} of {health.budget} points"
    )
    return f"{counted(health.prs, 'open pull request')}, {polled}, {points} in the last hour"


def answer(view: AgentView) -> str:
    """The command that answers an agent, if it waits."""
    if view.ask and view.ask.kind != "question":
        return f"fleetctl approve {view.name}"
    return f"fleetctl message {view.name} TEXT" if view.ask or view.state == "waiting" else ""


def needs_you(view: AgentView) -> str:
    return f"{view.name} needs you: {one_line(view.now)}  ({answer(view)})"


def _state(view: AgentView) -> Cell:
    return (
        (f"{view.state} (cleaned)", "dim")
        if view.cleaned and is_terminal()
        else (view.state, COLOURS.get(view.state))
    )


def _facts(view: AgentView) -> list[Cell]:
    ci = view.pr.ci if view.pr and view.pr.ci != "none" else ""
    pr = f"#{view.pr.number}" if view.pr else ""
    return [view.name, _state(view), pr, (ci, COLOURS.get(ci)), f"${view.cost_usd:.2f}", age(view.created_at)]


def agent_table(views: Sequence[AgentView], disk: DiskUse | None = None) -> list[str]:
    """The header, if any, and an entry for each agent. A terminal's width cuts NOW, but never the answer."""
    if not views:
        return []
    header, rows = list(_FACTS), [_facts(view) for view in views]
    if disk:
        header.append("DISK")
        for view, row in zip(views, rows, strict=True):
            row.append("" if view.cleaned or view.name not in disk.agents else _size(disk.agents[view.name]))
    room, margin = sys.maxsize, 0
    if is_terminal():
        margin = sum(size + 2 for size in column_widths([header, *rows]))
        room = get_terminal_size().columns - margin
    below = [""] * len(views)
    for index, view in enumerate(views):
        now, command = one_line(view.now), answer(view)
        if view.comments and view.state not in ENDED:
            now = f"[{counted(len(view.comments), 'comment')}] {now}"
            command = command or f"fleetctl forward {view.name}"
        resumes = f"next try {local_time(view.resumes_at)}" if view.resumes_at else ""
        hint = "".join(f"  ({text})" for text in (resumes, command) if text)
        if hint and room - width(hint) < min(width(now), _LEAST_NOW):
            below[index], hint = "\n" + " " * min(margin, margin + room - width(hint)) + hint.lstrip(), ""
        rows[index].append(shorten(now, room - width(hint)) + hint)
    lines = table(rows, [*header, "NOW"])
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
        "resumes": local_time(view.resumes_at) if view.resumes_at else None,
        "pr": f"{pr.url} ({'draft' if pr.draft and pr.state == 'open' else pr.state})" if pr else None,
        "ci": (pr.ci, COLOURS.get(pr.ci)) if pr else None,
        "auto-merge": "on" if view.auto_merge else None,
        "held": f"yes, until `fleetctl hold {view.name} --release`" if view.held else None,
        "blocked by": ", ".join(view.blocked_by),
        "branch": view.branch,
        "worktree": "cleaned up" if view.cleaned else view.worktree,
        "snapshot": view.snapshot,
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
    comments = {f"comment {c.number}": f"@{c.author}: {c.text}" for c in view.comments}
    shown = fields if is_terminal() else fields | texts | comments
    lines = table([[(name, "bold"), cell] for name, cell in shown.items() if cell])
    if is_terminal():
        if view.comments:
            heading = f"{paint('Withheld comments', 'bold')}  (fleetctl forward {view.name} [N]...)"
            lines += ["", heading, *comment_lines(view.comments)]
        for name, text in texts.items():
            if text:
                lines += ["", paint(name.capitalize(), "bold"), quoted(text)]
    return lines


def comment_lines(comments: Sequence[CommentView]) -> list[str]:
    return [
        f"  {c.number}. @{one_line(c.author)}  {paint(one_line(c.url), 'dim')}\n{quoted(c.text, ' ' * 6)}"
        for c in comments
    ]


def _answers(view: AgentView) -> list[str]:
    if view.ask and view.ask.kind == "retry":
        if view.reason == "budget":
            return [f"{answer(view)}  # lets it spend more", f"fleetctl stop {view.name}"]
        return [f"{answer(view)}  # tries again", f"fleetctl message {view.name} TEXT"]
    if not view.ask or view.ask.kind == "question":
        return [answer(view)]
    if view.ask.kind == "launch":
        return [f"{answer(view)}  # starts it", f"fleetctl deny {view.name}  # stops it"]
    always = [f"{answer(view)} --always  # remembers {one_line(view.ask.rule)}"] if view.ask.rule else []
    return [answer(view), *always, f"fleetctl deny {view.name} [REASON]"]


def _subject(view: AgentView) -> str:
    blocked = view.state == "queued" and view.blocked_by
    return f"{view.title}  ({view.now})" if blocked else view.title


def write_agents(views: Sequence[AgentView], as_json: bool = False) -> None:
    """What a command that acted on agents prints."""
    if as_json:
        write_json(views)
    else:
        write_lines(table([[view.name, _state(view), _subject(view)] for view in views]))


def write_agent(view: AgentView, as_json: bool, done: str | None = None) -> None:
    """`done` takes the place of the state, for a command whose effect the state does not show."""
    if as_json:
        write_json(view)
    else:
        write_lines(table([[view.name, done or _state(view), _subject(view)]]))
