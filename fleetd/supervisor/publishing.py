"""Look at what an agent left behind, and carry out its outbox's actions on GitHub."""

from collections.abc import Callable
from pathlib import Path

import anyio
from msgspec.structs import replace

from fleetd.core import news, rest
from fleetd.core.agent import Agent, Comment, Need, OpenPr, Pr, Push
from fleetd.core.work import Risks, Work
from fleetd.github import pulls
from fleetd.protocol.errors import FleetError, TransientError
from fleetd.supervisor.services import Services
from fleetd.workspace.checkout import read_author

_REFUSALS = {Push: "push_rejected", OpenPr: "pr_rejected", Comment: "comment_rejected"}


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
    workspace = services.workspace(agent)
    work = await workspace.inspect()
    if adopted := await _opened_by_another(services, agent, work):
        with services.ledger.edit(id) as draft:
            news.see_pr(draft, adopted)
        return
    pushing = rest.would_push(agent, work)
    risks = await workspace.risks(work.tip, agent.change.published) if pushing else Risks()
    if undisturbed() and services.ledger.get(id).change.open == agent.change.open:
        with services.ledger.edit(id) as draft:
            rest.settle(draft, work, risks)
        for name, stamp in draft.agent.consumed:
            workspace.discard(name, stamp)


async def _unpublished(services: Services, agent: Agent) -> str | None:
    if not Path(agent.worktree).is_dir():
        return None
    workspace, change = services.workspace(agent), agent.change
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


async def perform(services: Services, id: int) -> None:
    """Do the next action. One that GitHub or git refuses waits for the operator, in their own words."""
    agent = services.ledger.get(id)
    action, change, repo = agent.action, agent.change, agent.issue.repo
    assert action
    try:
        if isinstance(action, Push):
            await _push(services, agent, action)
        elif isinstance(action, OpenPr):
            await _open(services, agent, action)
        elif change.pr:
            await pulls.comment(
                services.github, repo, change.pr, action.text, agent.uuid(f"comment {action.id}")
            )
            with services.ledger.edit(id) as draft:
                draft.drop(action)
                draft.note(f"commented on #{change.pr.number}")
        else:
            with services.ledger.edit(id) as draft:
                draft.drop(action)
    except TransientError:
        raise
    except FleetError as error:
        with services.ledger.edit(id) as draft:
            draft.update(replace(action, blocked=Need(_REFUSALS[type(action)], str(error))))


async def _push(services: Services, agent: Agent, push: Push) -> None:
    change, workspace = agent.change, services.workspace(agent)
    fork = change.fork or (
        None if agent.issue.can_push else await pulls.fork(services.github, agent.issue.repo)
    )
    if fork != change.fork:
        with services.ledger.edit(agent.id) as draft:
            draft.agent.change.fork = fork
            draft.note(f"no push access, so it publishes through {fork}")
    remote = await services.remote(agent, fork)
    sha = await workspace.sign(push.tip, await read_author(services.git, services.checkout(agent.issue.repo)))
    branch, lease = change.branch, change.pushed
    if not change.pushed:
        try:
            branch, lease = await workspace.free_branch(remote, branch, sha)
        except FleetError as error:
            # GitHub makes a fork in the background.
            raise TransientError(f"the fork {fork} is not ready: {error}") if fork else error from None
    await workspace.push(remote, sha, branch, lease)
    with services.ledger.edit(agent.id) as draft:
        draft.drop(push)
        news.see_push(draft, push.tip, sha, branch)


async def _open(services: Services, agent: Agent, action: OpenPr) -> None:
    title, body = rest.title_and_body(agent.change.description or agent.issue.title, agent.issue.number)
    as_draft = services.config.repo(agent.issue.repo).publish == "draft"
    # Shielded, or a stop at this moment would leave a pull request that nobody knows of.
    with anyio.CancelScope(shield=True):
        pr = await pulls.open_pr(services.github, agent.issue.repo, agent.change, title, body, as_draft)
        with services.ledger.edit(agent.id) as draft:
            draft.drop(action)
            news.see_pr(draft, pr)
