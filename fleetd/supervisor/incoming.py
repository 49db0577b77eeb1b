"""Commits that someone else pushed to an agent's pull request."""

from fleetd.core import news
from fleetd.core.agent import Agent
from fleetd.supervisor.services import Services


async def take_in(services: Services, agent: Agent) -> tuple[str, bool]:
    """Returns the branch's commit on GitHub, and whether the agent's own branch now has it."""
    change, workspace = agent.change, services.workspace(agent)
    remote = await services.remote(agent, change.fork)
    sha, taken = await workspace.take_in(remote, change.branch, change.published, change.pushed)
    if taken and sha != change.pushed:
        # First, or the base's commits in an "update branch" would pass for theirs.
        await workspace.refresh(await services.remote(agent))
        theirs = await workspace.foreign(sha, change.pushed) if change.pushed else []
        # What they took off the branch themselves is no longer to be guarded.
        gone = (await workspace.risks(sha, sha, change.theirs)).dropped if change.theirs else ()
        kept = [commit for commit in change.theirs if not any(commit.startswith(g.split()[0]) for g in gone)]
        with services.ledger.edit(agent.id) as draft:
            news.see_taken_in(draft, sha, [*kept, *theirs])
    return sha, taken
