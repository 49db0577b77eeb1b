"""Views across agents: a repository's tree of issues, and the sum of a night."""

from collections import defaultdict
from typing import Any

from fleetd.core.agent import Agent
from fleetd.core.view import by_urgency, view
from fleetd.github.issues import depends_on, named, open_issues
from fleetd.protocol.events import TurnEvent
from fleetd.protocol.methods import IssuesParams
from fleetd.protocol.types import AgentView, IssueView, Summary
from fleetd.supervisor import checkouts
from fleetd.supervisor.services import Services
from fleetd.supervisor.waiting import events_after


async def issue_tree(services: Services, params: IssuesParams) -> list[IssueView]:
    _, remotes = await checkouts.look_around(services, params.cwd)
    repo = checkouts.named_repo(services, params.repo or "", remotes)
    nodes = {node["number"]: node async for node in open_issues(services.github, "open_issues", repo)}
    agents = {agent.issue.id: agent for agent in services.ledger.agents.values()}
    words, labels = params.search.casefold().split(), {label.casefold() for label in params.labels}
    children = defaultdict(list)
    for node in nodes.values():
        here = [number for name, number in named(node, "parent") if name.lower() == repo.lower()]
        children[here[0] if here and here[0] in nodes else None].append(node)

    async def branch(node: Any, parent: int | None, depth: int) -> list[IssueView]:
        below = [
            row
            for child in reversed(children[node["number"]])
            for row in await branch(child, node["number"], depth + 1)
        ]
        text, own = (
            f"#{node['number']} {node['title']} {node['body']}".casefold(),
            [n["name"] for n in node["labels"]["nodes"]],
        )
        match = all(word in text for word in words) and labels <= {label.casefold() for label in own}
        if not (match or below):
            return []
        agent = agents.get(node["id"])
        row = IssueView(
            number=node["number"],
            title=node["title"],
            url=node["url"],
            labels=own,
            parent=parent,
            depth=depth,
            match=match,
            blocked_by=await _open_blockers(services, repo, node, nodes),
            agent=agent.name if agent else None,
            state=agent.state if agent else None,
        )
        return [row, *below]

    return [row for node in children[None] for row in await branch(node, None, 0)]


async def _open_blockers(services: Services, repo: str, node: Any, open: dict[int, Any]) -> list[str]:
    """Only what the list of open issues cannot tell is asked for: a pull request, or another repository's."""
    keys = depends_on(node, repo)
    listed = [n for name, n in keys if name.lower() == repo.lower() and n in open and n != node["number"]]
    rest = [(name, n) for name, n in keys if not (name.lower() == repo.lower() and n in open)]
    return [*(f"#{n}" for n in listed), *await services.dependencies.open_among(repo, rest)]


def summary(services: Services, since: float) -> Summary:
    ledger = services.ledger
    present = by_urgency(ledger.agents.values())
    recent = [
        agent for agent in (*present, *ledger.cleaned_since(since)) if agent.live or agent.changed_at >= since
    ]

    def those(state: str, merged: bool | None = None) -> list[AgentView]:
        return [
            view(a, services.config) for a in recent if a.state == state and merged in (None, a.change.merged)
        ]

    return Summary(
        since=since,
        merged=those("done", merged=True),
        reported=those("done", merged=False),
        failed=those("failed"),
        stopped=those("stopped"),
        waiting=those("waiting"),
        working=sum(agent.holds_slot and agent.state != "waiting" for agent in present),
        queued=sum(agent.state == "queued" for agent in present),
        parked=those("parked"),
        open_prs=sum(agent.change.open for agent in present),
        cost_usd=round(sum(agent.spent.usd - _spent_before(services, agent, since) for agent in recent), 6),
    )


def _spent_before(services: Services, agent: Agent, since: float) -> float:
    """A turn that spans the moment counts wholly as after it."""
    if agent.created_at >= since:
        return 0.0
    if agent.changed_at < since and not agent.run:
        return agent.spent.usd
    events = events_after(services, agent.id, 0)
    return max(
        (event.cost_usd for event in events if isinstance(event, TurnEvent) and event.at < since), default=0.0
    )
