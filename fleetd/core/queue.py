"""Who runs next, and what a new agent is called and given."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from itertools import count
from math import inf

from msgspec import Struct

from fleetd.config.settings import Config
from fleetd.core.agent import Agent
from fleetd.protocol.errors import FleetError


class Plan(Struct):
    admit: list[Agent]
    wanted: set[int]  # the agents whose slot would let a queued one in


def plan(agents: Collection[Agent], config: Config, deferred: Container[int] = ()) -> Plan:
    """First in, first out, with wakings first. A full repository holds up nobody behind it."""
    holders = [agent for agent in agents if agent.holds_slot]
    used = Counter(agent.issue.repo for agent in holders)
    queued = [a for a in agents if a.state == "queued" and not a.ending and a.id not in deferred]
    admit: list[Agent] = []
    full_repos, fleet_full = set(), False
    for agent in sorted(queued, key=lambda agent: (agent.session is None, agent.rank)):
        repo = agent.issue.repo
        cap = config.repo(repo).max_agents
        if used[repo] >= (inf if cap is None else cap):
            full_repos.add(repo)
        elif len(holders) + len(admit) >= config.max_agents:
            fleet_full = True
        else:
            used[repo] += 1
            admit.append(agent)
    return Plan(admit, {agent.id for agent in holders if fleet_full or agent.issue.repo in full_repos})


def free_names(repo: str, number: int, agents: Iterable[Agent]) -> Iterator[str]:
    """`api-412`; `acme-api-412` if another owner's `api` has that; `api-412-2` for a second go."""
    taken = {agent.name: agent.issue.repo for agent in agents}
    owner, name = (re.sub(r"[^a-z0-9]+", "-", part.lower()).strip("-") or "repo" for part in repo.split("/"))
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
