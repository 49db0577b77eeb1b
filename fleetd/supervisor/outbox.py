"""Carry out an agent's next action on GitHub. Each can be repeated after a crash, and still happen once."""

from typing import assert_never

import anyio
from msgspec.structs import replace

from fleetd.core import checks, merging, news, shepherd
from fleetd.core.agent import Agent
from fleetd.core.change import Pr
from fleetd.core.rows import Comment, Decorate, Dequeue, Merge, Need, OpenPr, Push, Rerun, UpdateBranch
from fleetd.core.snapshot import Snapshot
from fleetd.github import actions, pulls
from fleetd.github.client import Refused
from fleetd.github.detail import read_pr
from fleetd.protocol.errors import FleetError, TransientError
from fleetd.supervisor import publishing
from fleetd.supervisor.services import Services

_REFUSALS = {Push: "push_rejected", OpenPr: "pr_rejected", Comment: "comment_rejected"}


async def perform(services: Services, id: int) -> None:
    """What git or GitHub refuses to publish waits for the operator, in their own words."""
    agent = services.ledger.get(id)
    action, pr = agent.action, agent.change.pr
    assert action
    try:
        if isinstance(action, Push):
            await publishing.push(services, agent, action)
        elif isinstance(action, OpenPr):
            await publishing.open_pr(services, agent, action)
        else:
            if pr and (agent.change.open or isinstance(action, Comment)):
                await _on_pr(services, agent, pr, action)
            with services.ledger.edit(id) as draft:
                draft.drop(action)
    except TransientError:
        raise
    except FleetError as error:
        with services.ledger.edit(id) as draft:
            if reason := _REFUSALS.get(type(action)):
                draft.update(replace(action, blocked=Need(reason, str(error))))
                return
            draft.drop(action)
            if isinstance(action, Rerun):
                checks.rerun_refused(draft, str(error))
            elif isinstance(action, Merge):
                merging.refused(draft, action, str(error))
            else:
                draft.agent.change.updating = False
                draft.note(str(error))


async def _on_pr(
    services: Services,
    agent: Agent,
    pr: Pr,
    action: Comment | Decorate | Rerun | UpdateBranch | Merge | Dequeue,
) -> None:
    github, repo, notes = services.github, agent.issue.repo, []
    match action:
        case Comment():
            notes = [await pulls.comment(github, repo, pr, action, agent.uuid(f"comment {action.id}"))]
        case Decorate():
            notes = await pulls.decorate(github, repo, pr, services.config.repo(repo))
        case Rerun():
            await actions.rerun(github, repo, action)
            with services.ledger.edit(agent.id, durable=False) as draft:
                draft.agent.change.rerun_at = draft.now
        case Dequeue():
            await github.mutate("dequeue", pr=pr.id)
            notes = [f"took #{pr.number} out of the merge queue"]
        case UpdateBranch():
            await _update(services, agent, pr, action)
        case Merge():
            await _merge(services, agent, action)
        case _:
            assert_never(action)
    with services.ledger.edit(agent.id) as draft:
        draft.drop(action)
        for note in notes:
            draft.note(note)


async def _update(services: Services, agent: Agent, pr: Pr, action: UpdateBranch) -> None:
    try:
        await services.github.mutate("update_branch", pr=pr.id, head=action.head)
    except Refused as error:
        snapshot = await read_pr(services.github, services.people, agent)
        with services.ledger.edit(agent.id) as draft:
            draft.drop(action)
            news.see_pr(draft, snapshot.pr)
            if snapshot.pr.head == action.head:
                shepherd.update_refused(draft, snapshot.pr, str(error))
        return
    with services.ledger.edit(agent.id) as draft:
        draft.drop(action)
        news.expect_new_head(draft, action.head)
        draft.note(f"asked GitHub to bring #{pr.number} up to date with {agent.change.base}")


async def _merge(services: Services, agent: Agent, action: Merge) -> None:
    """The row can be hours old, so everything is checked again. GitHub itself checks the commit."""
    ledger = services.ledger
    snapshot = await read_pr(services.github, services.people, agent)
    with ledger.edit(agent.id) as draft:
        method = merging.last_look(draft, snapshot, action)
    if method:
        # Shielded, or a stop could take it out of the merge queue just before it gets in.
        with anyio.CancelScope(shield=True):
            await _merge_now(services, agent, action, snapshot, method)


async def _merge_now(
    services: Services, agent: Agent, action: Merge, snapshot: Snapshot, method: str
) -> None:
    if snapshot.has_queue:
        await services.github.mutate("enqueue", pr=snapshot.pr.id, head=action.head)
        pr = replace(snapshot.pr, queued=True)
    else:
        done = await services.github.mutate(
            "merge", pr=snapshot.pr.id, head=action.head, method=method.upper()
        )
        pr = replace(snapshot.pr, state=done["mergePullRequest"]["pullRequest"]["state"].lower())
    with services.ledger.edit(agent.id) as draft:
        draft.drop(action)
        draft.agent.change.merge_asked = False
        draft.note(f"put #{pr.number} in the merge queue" if pr.queued else f"merged #{pr.number} ({method})")
        news.see_pr(draft, pr)
