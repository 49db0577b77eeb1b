"""Look at what an agent left behind, push it, and open its pull request."""

from collections.abc import Callable

import anyio

from fleetd.core import news, operator, rest
from fleetd.core.agent import Agent
from fleetd.core.change import Pr
from fleetd.core.rows import Decorate, OpenPr, Push
from fleetd.core.work import Risks, Work
from fleetd.github import pulls
from fleetd.protocol.errors import FleetError, TransientError
from fleetd.supervisor import incoming, shelf
from fleetd.supervisor.services import Services
from fleetd.workspace.publish import BranchMoved


def pull_refs(agent: Agent) -> list[str]:
    """Where on GitHub its commits may be, besides the base."""
    pr = agent.change.pr
    return [f"refs/heads/{agent.change.branch}", *([f"refs/pull/{pr.number}/head"] if pr else ())]


async def settle(services: Services, id: int, undisturbed: Callable[[], bool]) -> None:
    """`undisturbed` says whether the agent has stayed at rest, without which the look is worth nothing."""
    agent = services.ledger.get(id)
    if agent.change.merged:
        unpublished = await _unpublished(services, agent)
        if undisturbed():
            with services.ledger.edit(id) as draft:
                rest.settle_merged(draft, unpublished)
        return
    if not services.workspace(agent).exists():
        if agent.workspace != "shelved":
            shelf.lost_in_turn(services, id)
            return
        await shelf.bring_back(services, agent)
    if agent.change.moved:
        await incoming.take_in(services, agent)
        agent = services.ledger.get(id)
    workspace = services.workspace(agent)
    work = await workspace.inspect()
    if adopted := await _opened_by_another(services, agent, work):
        with services.ledger.edit(id) as draft:
            news.see_pr(draft, adopted)
        return
    pushing = rest.would_push(agent, work)
    risks = (
        await workspace.risks(work.tip, agent.change.published, agent.change.theirs) if pushing else Risks()
    )
    if undisturbed() and services.ledger.get(id).change.open == agent.change.open:
        with services.ledger.edit(id) as draft:
            rest.settle(draft, work, risks)
        for name, stamp in draft.agent.consumed:
            workspace.discard(name, stamp)


async def _unpublished(services: Services, agent: Agent) -> str | None:
    workspace, change = services.workspace(agent), agent.change
    if not workspace.exists():
        return next(iter(await workspace.unsaved(await services.remote(agent), pull_refs(agent)[1:])), None)
    work = await workspace.inspect()
    if work.unfinished or (work.tip == change.published and change.arrived):
        return work.unfinished
    landed = await workspace.landed(await services.remote(agent), work.tip, pull_refs(agent)[1:])
    return None if landed else "commits that were not in it"


async def _opened_by_another(services: Services, agent: Agent, work: Work) -> Pr | None:
    """Before asking for a description, see whether a person has pushed these commits and opened one."""
    if agent.change.pr or not work.commits or work.unfinished or rest.would_push(agent, work):
        return None
    pr = await pulls.find_pr(services.github, agent.issue.repo, agent.change)
    if not pr or pr.state != "open":
        return None
    branch, _ = await services.workspace(agent).free_branch(
        await services.remote(agent), agent.change.branch, work.tip
    )
    return pr if branch == agent.change.branch else None


async def push(services: Services, agent: Agent, action: Push) -> None:
    change, workspace = agent.change, services.workspace(agent)
    fork = change.fork or (
        None if agent.issue.can_push else await pulls.fork(services.github, agent.issue.repo)
    )
    if fork != change.fork:
        with services.ledger.edit(agent.id) as draft:
            draft.agent.change.fork = fork
            draft.note(f"no push access, so it publishes through {fork}")
    remote = await services.remote(agent, fork)
    sha = await workspace.sign(action.tip, await services.author(services.checkout(agent.issue.repo)))
    branch, lease = change.branch, change.pushed
    if not change.pushed:
        try:
            branch, lease = await workspace.free_branch(remote, branch, sha)
        except FleetError as error:
            # GitHub makes a fork in the background.
            raise TransientError(f"the fork {fork} is not ready: {error}") if fork else error from None
    try:
        await workspace.push(remote, sha, branch, lease)
    except BranchMoved:
        if not change.open:
            raise
        await _make_way(services, agent)
        return
    with services.ledger.edit(agent.id) as draft:
        draft.drop(action)
        news.see_push(draft, action.tip, sha, branch)
        draft.agent.change.theirs = tuple(
            commit for commit in change.theirs if not commit.startswith(action.drops)
        )


async def _make_way(services: Services, agent: Agent) -> None:
    """Someone else has pushed. Their commits go into the worktree, by the agent's hand if need be."""
    if agent.run and not agent.resting:
        with services.ledger.edit(agent.id) as draft:
            operator.drop_publishing(draft)  # its next rest comes back to this
        return
    sha, taken = await incoming.take_in(services, agent)
    with services.ledger.edit(agent.id) as draft:
        if taken and sha != agent.change.pushed:
            draft.agent.settled = False
        else:
            news.see_moved(draft, sha)


async def open_pr(services: Services, agent: Agent, action: OpenPr) -> None:
    title, body = rest.title_and_body(agent.change.description or agent.issue.title, agent.issue.number)
    as_draft = services.config.repo(agent.issue.repo).publish == "draft"
    # Shielded, or a stop at this moment would leave a pull request that nobody knows of.
    with anyio.CancelScope(shield=True):
        pr = await pulls.open_pr(services.github, agent.issue.repo, agent.change, title, body, as_draft)
        with services.ledger.edit(agent.id) as draft:
            draft.drop(action)
            news.see_pr(draft, pr)
            if draft.settings.pr_labels or draft.settings.reviewers:
                draft.enqueue(Decorate())
