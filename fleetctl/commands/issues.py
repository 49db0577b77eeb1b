"""`issues`: a repository's backlog."""

from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.options import AsJson, cwd
from fleetctl.output import (
    Cell,
    column_widths,
    is_terminal,
    one_line,
    say,
    shorten,
    table,
    write_json,
    write_lines,
)
from fleetctl.views import COLOURS
from fleetd.protocol.methods import ISSUE_LIST, IssuesParams
from fleetd.protocol.types import IssueView

_HEADER = ("ISSUE", "LABELS", "BLOCKED BY", "AGENT", "STATE")
_LEAST_TITLE = 30
_MAX_LIST = 24


def issues(
    repo: Annotated[
        str | None, typer.Argument(metavar="REPO", help="org/repo, if not this checkout's.")
    ] = None,
    search: Annotated[
        str, typer.Option("--search", metavar="TEXT", help="Only those with every word in the title or body.")
    ] = "",
    labels: Annotated[
        list[str] | None,
        typer.Option(
            "--label", metavar="LABEL", help="Only those with this label. Repeat it for all of several."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the tree of open issues, and their agents.

    On a terminal, the parents of a match are shown too, dimmed.

    Examples:
      fleetctl issues acme/api --label bug --search pagination
      fleetctl issues --label bug | cut -f1 | xargs fleetctl launch
    """
    found = connect().call(ISSUE_LIST, IssuesParams(repo, cwd(), search, tuple(labels or ())))
    if as_json:
        write_json(found)
    elif not is_terminal():
        # Piped into `launch`, a parent that does not match would bring all its sub-issues.
        write_lines(table([_fields(issue) for issue in found if issue.match]))
    elif found:
        write_lines(_tree(found))
    else:
        say("No open issue matches." if search or labels else "No open issues.")


def _fields(issue: IssueView) -> list[str]:
    lists = ", ".join(issue.labels), ", ".join(issue.blocked_by)
    return [
        str(issue.number),
        str(issue.parent or ""),
        issue.title,
        *lists,
        issue.agent or "",
        issue.state or "",
    ]


def _tree(found: list[IssueView]) -> list[str]:
    facts: list[list[Cell]] = [
        [
            shorten(one_line(", ".join(issue.labels)), _MAX_LIST),
            (shorten(", ".join(issue.blocked_by), _MAX_LIST), "yellow"),
            issue.agent or "",
            (issue.state or "", COLOURS.get(issue.state or "")),
        ]
        for issue in found
    ]
    taken = sum(size + 2 for size in column_widths([_HEADER[1:], *facts]))
    room = max(typer.get_terminal_size().columns - taken, _LEAST_TITLE)
    titles = [
        (
            shorten(f"{'  ' * issue.depth}#{issue.number} {one_line(issue.title)}", room),
            None if issue.match else "dim",
        )
        for issue in found
    ]
    return table([[title, *rest] for title, rest in zip(titles, facts, strict=True)], _HEADER)
