"""What an agent needs before a turn: its issue, what stands in its way, a fresh base, linked issues."""

from contextlib import suppress

import anyio

from fleetd.core.agent import Agent, Intake
from fleetd.core.snapshot import Brief, Obstacles
from fleetd.github.obstacles import vet_label
from fleetd.protocol.errors import FleetError
from fleetd.supervisor.services import Services

BRIEF_LASTS = 2.0
REFRESH_TIMEOUT = 20.0


def remember(services: Services, brief: Brief, read_at: float) -> None:
    if (stale := anyio.current_time() - BRIEF_LASTS) < read_at:
        services.briefs = {id: read for id, read in services.briefs.items() if read[0] > stale}
        services.briefs[brief.issue.id] = (read_at, brief)


async def recent_brief(services: Services, agent: Agent) -> Brief:
    read_at, brief = services.briefs.pop(agent.issue.id, (0.0, None))
    if brief and anyio.current_time() - read_at < BRIEF_LASTS:
        return brief
    return await services.read_issue(agent.issue.repo, agent.issue.number)


async def find_obstacles(
    services: Services, brief: Brief, intake: Intake | None, ignore_blockers: bool, paced: bool
) -> Obstacles:
    """Read after the brief, so that any edit that the brief shows is also in the history."""
    issue, labelled, doubt = brief.issue, True, None
    if intake:
        labelled, doubt = await vet_label(services.github, services.people, issue, intake, paced)
    candidates = [] if ignore_blockers else brief.depends_on
    base = services.config.repo(issue.repo).base or brief.default_branch
    blockers = await services.dependencies.blockers(issue, base, candidates, paced)
    # Ours into a branch other than the default one closes no issue, and is linked to none.
    fixers = [
        agent for blocker in blockers if blocker.id for agent in services.ledger.all_of_issue(blocker.id)
    ]
    landed = {
        a.issue.id for a in fixers if a.change.merged and (a.issue.repo, a.change.base) == (issue.repo, base)
    }
    blockers = [blocker for blocker in blockers if blocker.id not in landed]
    cycle = await services.dependencies.cycle(issue, candidates, paced) if blockers else None
    return Obstacles(tuple(blockers), cycle, doubt, not labelled)


async def refresh(services: Services, agent: Agent) -> None:
    """A stale base is no reason to keep an agent from its work."""
    why = f"no answer within {REFRESH_TIMEOUT:g} s"
    with anyio.move_on_after(REFRESH_TIMEOUT):
        try:
            await services.workspace(agent).refresh(await services.remote(agent))
            await put_linked_issues(services, agent)
            return
        except FleetError as error:
            why = str(error)
    with services.ledger.edit(agent.id, durable=False) as draft:
        draft.note(f"origin/{agent.change.base} could not be refreshed: {why}")


async def put_linked_issues(services: Services, agent: Agent) -> None:
    """A number may be a pull request's, or nothing's. An outsider's words are left out."""

    async def put(number: int) -> None:
        with suppress(FleetError):
            brief = await services.read_issue(agent.issue.repo, number, paced=True)
            if brief.issue.trusted:
                text = f"# {brief.issue.title}\n\n{brief.body}\n\n{brief.comments()}"
                await services.workspace(agent).put(f"issues/{number}.md", text.encode())

    async with anyio.create_task_group() as tasks:
        for number in agent.issue.links:
            tasks.start_soon(put, number)
