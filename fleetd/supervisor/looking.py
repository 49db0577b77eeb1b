"""The poller saw a change: read the details, and act on them."""

from collections.abc import Iterator
from contextlib import contextmanager

from fleetd.core import backlog, checks, merging, news, remarks, shepherd
from fleetd.core.agent import DAEMON, Agent
from fleetd.core.draft import Draft
from fleetd.core.rows import Message
from fleetd.github.detail import read_pr
from fleetd.supervisor import briefing, evidence, incoming, shelf
from fleetd.supervisor.services import Services


async def look(services: Services, id: int) -> None:
    agent = services.ledger.get(id)
    await (_at_pr if agent.change.open else _at_issue)(services, agent)


@contextmanager
def _concluding(services: Services, before: Agent) -> Iterator[Draft]:
    """An edit that marks the news as read, in the same commit as what it leads to."""
    with services.ledger.edit(before.id) as draft:
        old, change = before.change, draft.agent.change
        # Unless the poller or the operator asked again while we were reading.
        change.stale = any(
            getattr(old, name) != getattr(change, name)
            for name in ("pr_pulse", "issue_pulse", "merge_asked", "auto_merge", "held")
        )
        yield draft


async def _at_issue(services: Services, agent: Agent) -> None:
    if agent.blockers:
        services.github.budget.check_spare()
    brief = await services.read_issue(agent.issue.repo, agent.issue.number, paced=True)
    obstacles = (
        await briefing.find_obstacles(services, brief, agent.intake, False, paced=True)
        if agent.blockers
        else None
    )
    with _concluding(services, agent) as draft:
        if obstacles:
            backlog.see_obstacles(draft, brief, obstacles)
        elif (
            draft.agent.session
            and not draft.agent.change.pr
            and (text := remarks.gather(draft, brief.remarks))
        ):
            draft.send(Message(text, DAEMON))


async def _at_pr(services: Services, agent: Agent) -> None:
    ledger = services.ledger
    snapshot = await read_pr(services.github, services.people, agent)
    repo = agent.issue.repo
    services.report(
        f"checks {repo}", snapshot.fault and f"cannot read the checks of {repo}: {snapshot.fault}"
    )
    trial, report = ledger.trial(ledger.get(agent.id)), ""
    if shepherd.is_actionable(trial, snapshot):
        if checks.to_report(trial, snapshot) and not agent.run:
            await shelf.bring_back(services, agent)  # the logs go there
        report = await evidence.describe(services, agent, checks.to_report(trial, snapshot))
        if agent.run and shepherd.will_wake(trial, snapshot):
            await briefing.refresh(services, agent)  # a new run would do this itself
    with _concluding(services, agent) as draft:
        unreported = (
            not report and shepherd.is_actionable(draft, snapshot) and checks.to_report(draft, snapshot)
        )
        if _standing(draft.agent) != _standing(agent) or unreported:
            draft.agent.change.stale = True
            return
        shepherd.digest(draft, snapshot, report, agent.id in merging.next_to_update(ledger.agents.values()))
    await _sync(services, draft.agent)


def _standing(agent: Agent) -> object:
    """If the poller has seen this change meanwhile, the snapshot may be the older of the two."""
    pr = agent.change.pr
    return pr and (pr.state, pr.head)


async def _sync(services: Services, agent: Agent) -> None:
    """Bring in what someone else pushed."""
    change = agent.change
    if merging.not_ready(agent) or not change.pr or change.pr.head == change.pushed:
        return
    with services.ledger.edit(agent.id) as draft:
        draft.agent.change.stale = True
        if draft.agent.run:
            draft.agent.run.closing = True  # files must not change under a process that could start a turn
            return
    await shelf.bring_back(services, agent)
    sha, taken = await incoming.take_in(services, agent)
    with services.ledger.edit(agent.id) as draft:
        if not taken:
            news.see_moved(draft, sha)
        elif sha == change.pushed:
            draft.agent.change.stale, draft.agent.change.pr_pulse = False, None  # the API is behind git
