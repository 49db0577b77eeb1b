"""`launch`: put agents on issues."""

from typing import Annotated

import msgspec
import typer

from fleetctl.client import connect
from fleetctl.exits import UsageError, finish
from fleetctl.follow import deadline_after
from fleetctl.options import AsJson, Timeout, cwd
from fleetctl.outcomes import sift, wait_for
from fleetctl.output import is_terminal, one_line, paint, quoted, say, table, write_json, write_lines
from fleetctl.views import needs_you, write_agents
from fleetd.protocol.errors import Code, FleetError
from fleetd.protocol.methods import AGENT_LAUNCH_ALL, LaunchAllParams
from fleetd.protocol.types import AgentView, Launched


def launch(
    refs: Annotated[
        list[str] | None,
        typer.Argument(metavar="REF", help="org/repo#123, an issue's URL, or 123 inside a checkout."),
    ] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="LABEL", help="Take the open issues with this label."),
    ] = None,
    profile: Annotated[
        str | None, typer.Option("--profile", metavar="NAME", help="The config's profile to run.")
    ] = None,
    auto_merge: Annotated[
        bool | None, typer.Option("--auto-merge/--no-auto-merge", help="Override the auto_merge setting.")
    ] = None,
    ignore_blockers: Annotated[
        bool, typer.Option("--ignore-blockers", help="Start even if an issue is blocked.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the issues and prompts.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Then do as `fleetctl wait` does.")] = False,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Put an agent on each issue.

    A parent stands for its open sub-issues. An issue keeps a live agent. With --label,
    each REF is a repository; none means this checkout's.

    Examples:
      fleetctl launch acme/api#412 acme/web#77
      fleetctl launch acme/api --label fleet --dry-run
    """
    if not (refs or labels):
        raise UsageError("give a REF, or --label.\nRun `fleetctl launch --help` for usage.")
    if labels and (len(labels) > 1 or not labels[0].strip()):
        raise UsageError("--label takes the name of one label, so nothing was launched.")
    if dry_run and wait:
        raise UsageError("--dry-run launches nothing, so there is nothing to --wait for.")
    if timeout and not wait:
        raise UsageError("--timeout goes with --wait.")
    deadline = deadline_after(timeout)
    params = LaunchAllParams(
        tuple(refs or ()),
        labels[0] if labels else None,
        dry_run,
        profile=profile,
        cwd=cwd(),
        auto_merge=auto_merge,
        ignore_blockers=ignore_blockers,
    )
    connection = connect()
    results = connection.call(AGENT_LAUNCH_ALL, params)
    views, codes = sift(result.agent or _error(result) for result in results if not result.skipped)
    if dry_run:
        _write_plan([(result.agent, result.prompt) for result in results if result.agent], as_json)
    elif not (wait and as_json):
        write_agents(views, as_json)
    notes = [f"{result.ref} was skipped: {result.skipped}" for result in results if result.skipped]
    notes += [note for view in views for note in view.notes]
    if not (dry_run or wait):
        notes += [needs_you(view) for view in views if view.ask]
    if not results:
        notes.append(f"no open issue has the label {params.label}, so there is nothing to launch")
    for note in dict.fromkeys(notes):
        say(note, "note")
    if wait:
        connection.deadline = deadline
        codes += wait_for(connection, views, ("done",), as_json)
    finish(codes)


def _error(result: Launched) -> FleetError:
    text = result.error or ""
    return FleetError(text if result.ref in text else f"{result.ref}: {text}", result.code or Code.FAILED)


def _write_plan(plan: list[tuple[AgentView, str | None]], as_json: bool) -> None:
    """An agent with no prompt is one that exists."""
    if as_json:
        write_json([msgspec.structs.asdict(view) | {"prompt": prompt} for view, prompt in plan])
        return
    for view, prompt in plan:
        ref = f"{view.repo}#{view.issue}"
        action = f"has the agent {view.name}" if prompt is None else "would launch"
        obstacles = "; ".join(_obstacles(view))
        if not is_terminal():
            write_lines(table([[ref, action, view.title, obstacles, prompt or ""]]))
            continue
        lines = table([[(ref, "bold"), action, view.title]])
        if obstacles:
            lines.append(paint(f"  held back: {one_line(obstacles)}", "yellow"))
        if prompt:
            lines += ["", quoted(prompt, "    "), ""]
        write_lines(lines)


def _obstacles(view: AgentView) -> list[str]:
    if view.state == "queued" and view.blocked_by:
        return [view.now]
    blockers = [f"blocked by {', '.join(view.blocked_by)}"] if view.blocked_by else []
    return [f"needs you: {view.now}", *blockers] if view.ask else blockers
