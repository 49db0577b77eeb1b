"""Who runs next, and what a new agent is called and given."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from itertools import count
from math import inf

from msgspec import Struct

from fleetd.config import templates
from fleetd.config.settings import Config
from fleetd.core.agent import Agent, Issue
from fleetd.core.restraint import Conditions, hindrance, may_probe
from fleetd.protocol.errors import FleetError

MAX_TITLE_IN_BRANCH = 40


class Plan(Struct):
    admit: list[Agent]
    wanted: set[int]  # the agents whose slot would let a queued one in
    hindered: dict[int, tuple[str, str]]  # the queued ones that wait for more than a slot, and why


def queue_place(agent: Agent) -> tuple[int, int]:
    """Those that were moved to the front have a rank below zero."""
    return 0 if agent.rank < 0 else 1 if agent.session else 2, agent.rank


def plan(agents: Collection[Agent], now: Conditions, deferred: Container[int]) -> Plan:
    """First in, first out, with wakings first. A full repository holds up nobody behind it."""
    config, probing = now.config, may_probe(agents, now)
    holders = [agent for agent in agents if agent.holds_slot]
    used = Counter(agent.issue.repo for agent in holders)
    prs = Counter(
        a.issue.repo
        for a in agents
        if a.change.open or (a.live and not a.change.pr and (a.runs or a.holds_slot))
    )
    queued = [a for a in agents if a.state == "queued" and not (a.ending or a.blockers or a.id in deferred)]
    admit: list[Agent] = []
    full_repos, hindered, fleet_full = set(), {}, False
    for agent in sorted(queued, key=queue_place):
        repo = agent.issue.repo
        settings = config.repo(repo)
        if why := hindrance(agent, now, probing):
            hindered[agent.id] = why
        elif agent.intake and not agent.runs and prs[repo] >= settings.max_open_prs:
            hindered[agent.id] = ("open_prs", "its repository is at max_open_prs")
        elif used[repo] >= (inf if settings.max_agents is None else settings.max_agents):
            full_repos.add(repo)
        elif len(holders) + len(admit) >= config.max_agents:
            fleet_full = True
        else:
            used[repo] += 1
            prs[repo] += not agent.runs
            admit.append(agent)
            probing.discard(agent.profile)
    return Plan(
        admit, {agent.id for agent in holders if fleet_full or agent.issue.repo in full_repos}, hindered
    )


def _slug(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text.lower()).strip("-")


def branch_name(pattern: str, name: str, issue: Issue) -> str:
    title = _slug(_slug(issue.title)[:MAX_TITLE_IN_BRANCH]) or "issue"
    return templates.fill(pattern, {"name": name, "issue": issue.number, "title": title})


def free_names(repo: str, number: int, agents: Iterable[Agent]) -> Iterator[str]:
    """`api-412`; `acme-api-412` if another owner's `api` has that; `api-412-2` for a second go."""
    taken = {agent.name: agent.issue.repo for agent in agents}
    owner, name = (_slug(part) or "repo" for part in repo.split("/"))
    stem = f"{name}-{number}"
    if taken.get(stem, repo) != repo:
        stem = f"{owner}-{stem}"
    return (name for n in count(1) if (name := stem if n == 1 else f"{stem}-{n}") not in taken)


def free_ports(agents: Iterable[Agent], config: Config) -> tuple[int, int]:
    first, size = config.first_port, config.ports_per_agent
    for start, end in sorted(agent.ports for agent in agents if agent.ports):
        if start >= first + size:
            break
        first = max(first, end + 1)
    if first + size > 65536:
        raise FleetError("no port range is free.\nRun `fleetctl cleanup`, or lower first_port.")
    return first, first + size - 1
