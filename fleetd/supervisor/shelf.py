"""Snapshots: save a worktree, put it away while it is not needed, and bring it back."""

import anyio

from fleetd.core import recovery
from fleetd.core.agent import Agent
from fleetd.protocol.errors import FleetError
from fleetd.supervisor.scripts import end_leftovers, run_script
from fleetd.supervisor.services import Services

SNAPSHOT_TIMEOUT = 60.0


async def save(services: Services, id: int) -> None:
    """A failure is noted and no more: the worktree itself is still there."""
    agent, ref = services.ledger.get(id), None
    why = f"it took over {SNAPSHOT_TIMEOUT:g} s"
    with anyio.move_on_after(SNAPSHOT_TIMEOUT):
        try:
            ref = await services.workspace(agent).snapshot()
        except FleetError as error:
            why = str(error)
    with services.ledger.edit(id, durable=False) as draft:
        draft.agent.snapshot, draft.agent.saved_turns = ref or agent.snapshot, agent.turns
        if not ref:
            draft.note(f"no snapshot was made: {why}")


async def do_chore(services: Services, id: int) -> None:
    agent, error = services.ledger.get(id), None
    try:
        if agent.chore == "restore":
            await bring_back(services, agent)
        elif agent.state == "parked" and agent.resting and not agent.outbox:
            await _put_away(services, agent)
    except FleetError as failure:
        error = str(failure)
    with services.ledger.edit(id) as draft:
        draft.agent.chore, draft.agent.chore_error = None, error
        if error:
            draft.note(f"could not {agent.chore} its worktree: {error}")


async def _put_away(services: Services, agent: Agent) -> None:
    workspace = services.workspace(agent)
    ref = await workspace.snapshot()
    # Stored first: whatever is cut short from here on, `setup` runs again before the agent does.
    with services.ledger.edit(agent.id) as draft:
        draft.agent.workspace, draft.agent.snapshot = "made", ref
    await run_script(services, agent, "teardown")
    await end_leftovers(agent)
    with services.ledger.edit(agent.id) as draft:
        draft.agent.workspace = "shelved"
        draft.note("its worktree was put away, and comes back when it wakes")
    await workspace.shelve()


async def bring_back(services: Services, agent: Agent) -> None:
    """Make sure that the worktree is there. `setup` is left to the next run."""
    workspace, notes = services.workspace(agent), []
    if workspace.exists() and agent.workspace != "shelved":
        return
    lost = agent.workspace != "shelved"
    with services.ledger.edit(agent.id) as draft:
        draft.agent.workspace = "shelved"
        if lost:
            draft.note("its worktree was deleted, and is made again from its last snapshot")
            if not agent.resting:
                draft.tell("rebuilt")
    if not workspace.exists():
        notes = await workspace.rebuild(**await services.furnishings(agent))
    with services.ledger.edit(agent.id) as draft:
        draft.agent.workspace = "made"
        for note in notes:
            draft.note(note)


def lost_in_turn(services: Services, id: int) -> None:
    """The worktree went while the agent worked in it, so that turn's work may have gone too."""
    with services.ledger.edit(id) as draft:
        if draft.agent.run:
            draft.agent.run.closing = True
        recovery.crashed(draft, f"its worktree {draft.agent.worktree} was deleted", at_once=False)


async def restore(services: Services, id: int) -> Agent:
    ledger = services.ledger
    agent = await ledger.until(id, lambda agent: not (agent.ending or agent.removal or agent.chore))
    if not agent.worked:
        raise FleetError(f"{agent.name} never did any work, so there is nothing to restore")
    if agent.cleaned and any(agent.name == other.name for other in ledger.agents.values()):
        raise FleetError(f"a newer agent has the name {agent.name}.\nClean that one up first.")
    if services.workspace(agent).exists():
        raise FleetError(f"{agent.name} has its worktree, {agent.worktree}, which is not overwritten")
    if agent.holds_slot:
        raise FleetError(f"{agent.name} is {agent.state}.\nRun `fleetctl stop {agent.name}` first.")
    with ledger.edit(id) as draft:
        draft.agent.cleaned, draft.agent.workspace, draft.agent.chore = False, "shelved", "restore"
        draft.agent.changed_at = draft.now  # or the janitor would clear it again at once
        draft.note("restoring its worktree")
    if (agent := await ledger.until(id, lambda agent: not agent.chore)).chore_error:
        raise FleetError(f"cannot restore {agent.name}: {agent.chore_error}")
    return agent
