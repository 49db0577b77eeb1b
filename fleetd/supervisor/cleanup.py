"""Remove what an agent leaves behind, once its work is safe elsewhere."""

import shutil
from contextlib import suppress
from pathlib import Path

import anyio

from fleetd.core import operator
from fleetd.core.agent import Agent
from fleetd.protocol.errors import FleetError
from fleetd.protocol.types import ENDED, Cleanup
from fleetd.supervisor.publishing import pull_refs
from fleetd.supervisor.scripts import end_leftovers, run_script
from fleetd.supervisor.services import Services


async def clean(services: Services, id: int, dry_run: bool, force: bool) -> Cleanup:
    ledger = services.ledger
    if force and not dry_run:
        with ledger.edit(id) as draft:
            operator.stop(draft, "operator", "stopped for a forced clean-up")
    agent = await ledger.until(id, lambda agent: not (agent.ending or agent.removal or agent.chore))
    result = Cleanup(agent.name, kept=False, removes=_removes(agent), unsaved=[])
    if agent.cleaned:
        return result
    try:
        if agent.state not in ENDED and not force:
            raise FleetError(f"it is {agent.state}; run `fleetctl stop {agent.name}` first")
        result.unsaved = await _unsaved(services, agent, force)
        result.kept = bool(result.unsaved) and not force
        if dry_run or result.kept:
            return result
        if result.unsaved:
            result.snapshot = await services.workspace(agent).snapshot()
        with ledger.edit(id) as draft:
            if draft.agent.live or draft.agent.runs != agent.runs:
                raise FleetError("it was restarted meanwhile")
            draft.agent.removal = None if draft.agent.cleaned else "forced" if force else "asked"
            draft.agent.removal_error = None
            if result.snapshot:
                draft.agent.snapshot, draft.agent.rescued = result.snapshot, True
                draft.note(f"its unsaved work is kept as {result.snapshot}")
        if error := (await ledger.until(id, lambda agent: not agent.removal)).removal_error:
            raise FleetError(error)
    except FleetError as error:
        result.kept, result.error = True, str(error)
    return result


def _removes(agent: Agent) -> list[str]:
    if agent.workspace == "none":
        return []
    remote = [f"branch {agent.change.branch} on GitHub (if still there)"] if agent.change.merged else []
    worktree = [] if agent.workspace == "shelved" else [f"worktree {agent.worktree}"]
    return [*worktree, f"branch {agent.branch}", *remote]


async def _unsaved(services: Services, agent: Agent, force: bool) -> list[str]:
    if agent.workspace == "none":
        return []
    try:
        remote = await services.remote(agent)
        return await services.workspace(agent).unsaved(remote, pull_refs(agent))
    except FleetError as error:
        if not force:
            raise FleetError(f"cannot tell whether its work is safe: {error}") from error
        return [f"work that could not be checked ({error})"]


async def remove(services: Services, id: int) -> None:
    """The owner's part, once the removal is stored. A later daemon finishes it if this one dies."""
    agent = services.ledger.get(id)
    try:
        await dismantle(services, id, force=agent.removal != "asked")
        if agent.change.merged and agent.change.pushed:
            with suppress(FleetError):  # GitHub, or a rule of the repository, may have seen to it
                remote = await services.remote(agent, agent.change.fork)
                await services.workspace(agent).delete_branch(
                    remote, agent.change.branch, agent.change.pushed
                )
        await anyio.to_thread.run_sync(shutil.rmtree, services.files(agent), True)
    except FleetError as error:
        with services.ledger.edit(id) as draft:
            draft.agent.removal, draft.agent.removal_error = None, str(error)
        return
    with services.ledger.edit(id) as draft:
        draft.agent.removal, draft.agent.cleaned = None, True
        draft.drop(*draft.agent.outbox)
        draft.note("cleaned up")


async def dismantle(services: Services, id: int, force: bool) -> None:
    """Run `teardown` and delete the workspace. Without `force`, a failed teardown keeps it."""
    agent = services.ledger.get(id)
    if agent.workspace in ("made", "ready") and Path(agent.worktree).is_dir():
        try:
            await run_script(services, agent, "teardown")
        except FleetError as error:
            if not force:
                raise
            with services.ledger.edit(id) as draft:
                draft.note(str(error))
    await end_leftovers(agent)
    # Stored first: half a worktree must never be taken for a whole one.
    with services.ledger.edit(id) as draft:
        draft.agent.workspace, draft.agent.ports = "none", None
    await services.workspace(agent).remove()
