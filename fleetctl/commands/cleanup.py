"""`cleanup` and `restore`: remove what ended agents left behind, and bring it back."""

from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.exits import Exit, finish
from fleetctl.options import AGENT, Agent, AsJson
from fleetctl.output import can_prompt, counted, say, table, write, write_json, write_lines, write_text
from fleetd.protocol.methods import AGENT_CLEANUP, AGENT_RESTORE, AgentParams, CleanupParams
from fleetd.protocol.types import Cleanup


def cleanup(
    agents: Annotated[list[str] | None, AGENT] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also remove work that is nowhere else, after a snapshot.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Remove what ended agents left behind.

    With no AGENT, takes all that have ended. Work that is nowhere else is kept. On a terminal, shows what
    will go and asks first.

    Examples:
      fleetctl cleanup
      fleetctl cleanup web-60 --force
    """
    connection = connect()
    ask = can_prompt() and not yes and not dry_run
    items = connection.call(AGENT_CLEANUP, CleanupParams(tuple(agents or ()), dry_run or ask, force))
    # An empty list of names would mean every agent, so it is never sent.
    if ask and (shown := tuple(item.agent for item in items if not item.kept)):
        write("".join(f"{line}\n" for line in _table(items, dry_run=True)), 2)
        if not typer.confirm(f"Clean up {counted(len(shown), 'agent')}?", err=True):
            raise typer.Abort
        kept = [item for item in items if item.kept]
        items = connection.call(AGENT_CLEANUP, CleanupParams(shown, False, force)) + kept
    if as_json:
        write_json(items)
    elif items:
        write_lines(_table(items, dry_run))
    else:
        say("Nothing to clean up.")
    finish([_explain(item, bool(agents), dry_run) for item in items])


def restore(agent: Agent, as_json: AsJson = False) -> None:
    """Make an agent's worktree again, and print its path.

    It comes from the last snapshot, with uncommitted and untracked files, also after a forced clean-up.
    Nothing is overwritten, and the agent is not started.

    Examples:
      cd "$(fleetctl restore web-60)"
    """
    view = connect().call(AGENT_RESTORE, AgentParams(agent))
    if as_json:
        write_json(view)
    else:
        write_text(view.worktree or "")


def _table(items: list[Cleanup], dry_run: bool) -> list[str]:
    rows = []
    for item in items:
        if item.kept:
            continue
        rows += [
            [item.agent, "would remove" if dry_run else "removed", what] for what in item.removes or ["-"]
        ]
        if item.snapshot:
            rows.append([item.agent, "saved", item.snapshot])
        elif dry_run:
            rows += [[item.agent, "would save", what] for what in item.unsaved]
    return table(rows)


def _explain(item: Cleanup, named: bool, dry_run: bool) -> Exit:
    if item.error:
        say(f"{item.agent} was kept: {item.error}", "error")
        return Exit.FAILED
    way_back = f"`fleetctl restore {item.agent}` brings the work back."
    if not item.kept:
        if item.snapshot and item.unsaved:
            say(way_back)
        return Exit.DONE
    say(
        f"{item.agent} has {' and '.join(item.unsaved)}, so its worktree {'would be' if dry_run else 'was'} "
        f"kept.\nRun `fleetctl cleanup {item.agent} --force` to remove it; {way_back}",
        "error" if named else "warning",
    )
    return Exit.FAILED if named else Exit.DONE
