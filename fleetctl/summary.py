"""How a stretch of time is summed up: what waits for the operator, what ended, and what was spent."""

import time

from typer import get_terminal_size

from fleetctl.output import column_widths, counted, is_terminal, one_line, paint, shorten, table
from fleetctl.views import answer
from fleetd.protocol.types import AgentView, Summary

_HEADINGS = {
    "waiting": ("Waiting for you", "yellow"),
    "failed": ("Failed", "red"),
    "parked": ("Parked", "cyan"),
    "merged": ("Merged", "green"),
    "reported": ("Finished with a report", "magenta"),
    "stopped": ("Stopped", "bold"),
}


def summary_lines(summary: Summary) -> list[str]:
    groups: dict[str, list[AgentView]] = {group: getattr(summary, group) for group in _HEADINGS}
    spent = f"${summary.cost_usd:.2f}"
    if not is_terminal():
        figures = {
            "working": summary.working,
            "queued": summary.queued,
            "open PRs": summary.open_prs,
            "spent": spent,
        }
        rows = [
            [group, *_label(view), _gist(view) + (f"  ({answer(view)})" if answer(view) else "")]
            for group, views in groups.items()
            for view in views
        ]
        return table(rows + [[name, "", "", str(figure)] for name, figure in figures.items()])
    lines = []
    for group, views in groups.items():
        if views:
            heading, colour = _HEADINGS[group]
            lines += [paint(f"{heading} ({len(views)})", colour), *_entries(views), ""]
    since = time.strftime("%a %d %b %H:%M", time.localtime(summary.since))
    prs = counted(summary.open_prs, "open pull request")
    now = f"{summary.working} working, {summary.queued} queued, {prs}"
    return [
        *(lines or ["No agent has ended, and none needs you."]),
        f"Spent {spent} since {since}. Now: {now}.",
    ]


def _label(view: AgentView) -> list[str]:
    return [view.name, f"#{view.pr.number}" if view.pr else ""]


def _gist(view: AgentView) -> str:
    if view.state != "done":
        return view.now
    if view.phase == "merged":
        return view.title
    return (view.report or view.now).strip().partition("\n")[0]


def _entries(views: list[AgentView]) -> list[str]:
    margin = 2 + sum(size + 2 for size in column_widths(map(_label, views)))
    room = get_terminal_size().columns - margin
    lines = table([[*_label(view), shorten(one_line(_gist(view)), room)] for view in views])
    return [
        f"  {line}" + (f"\n{' ' * margin}{answer(view)}" if answer(view) else "")
        for line, view in zip(lines, views, strict=True)
    ]
