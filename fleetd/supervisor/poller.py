"""The one task that watches GitHub for the whole fleet. It takes pulses; owners read the details."""

import time
from math import inf

import anyio

from fleetd.core import merging, news, polling
from fleetd.core.agent import Agent
from fleetd.core.draft import Draft
from fleetd.github.client import TimedOut
from fleetd.github.pulse import Pulses, take_pulses
from fleetd.process.watch import Bell
from fleetd.protocol.errors import FleetError
from fleetd.protocol.types import GitHubHealth
from fleetd.supervisor.services import Services

# Pulses slow down before the budget is spent, so that they need not stop, and what they find can be read.
RESERVE = 0.25
SLOWED_BY = 6
GROW_AFTER = 1800.0


class Poller:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._ledger = services.ledger
        self._seen_at = dict.fromkeys(services.ledger.agents, -inf)
        self._closing: set[int] = set()
        self._batch = polling.MAX_PRS
        self._resized_at = 0.0
        self._polled_at: float | None = None
        self.bell = Bell()

    def health(self) -> GitHubHealth:
        budget, prs = self._services.github.budget, sum(a.change.open for a in self._ledger.agents.values())
        return GitHubHealth(self._polled_at, prs, self._batch, budget.last_hour(), budget.hourly)

    async def run(self) -> None:
        while True:
            began = anyio.current_time()
            slowed = self._services.github.budget.left() <= RESERVE
            self._services.report(
                "budget", slowed and "polling is slowed, to keep to a quarter of GitHub's hourly budget"
            )
            if agents := self._choose(began):
                faults = await self._poll(agents, began)
                self._services.report(
                    "github", faults and f"what is shown of GitHub may be out of date: {faults[0]}"
                )
            ticks = SLOWED_BY if slowed else 1
            while (left := began + ticks * polling.tick(self._services.config) - anyio.current_time()) > 0:
                await self.bell.wait(left)
            await anyio.lowlevel.checkpoint()

    def _choose(self, now: float) -> list[Agent]:
        # A stopped agent's pull request is watched too: it can still be reopened, or merged.
        watched = [agent for agent in self._ledger.agents.values() if agent.live or agent.change.unmerged]
        if not watched:
            self._services.report("github", None)
        self._seen_at = {agent.id: self._seen_at.get(agent.id, now) for agent in watched}
        ages = {id: now - at for id, at in self._seen_at.items()}
        return polling.choose(watched, ages, self._services.config, time.time(), self._batch)

    async def _poll(self, agents: list[Agent], now: float) -> list[str]:
        prs = [agent.change.pr.id for agent in agents if agent.change.pr and agent.change.unmerged]
        blockers = list({id for agent in agents for id in polling.blocker_ids(agent)})
        try:
            pulses = await take_pulses(self._services.github, [a.issue.id for a in agents], prs, blockers)
        except FleetError as error:
            if isinstance(error, TimedOut):
                # If even one pull request is too many, this is an outage, and the size was not at fault.
                self._batch, self._resized_at = len(prs) // 2 or polling.MAX_PRS, now
            return [str(error)]
        if now - self._resized_at > GROW_AFTER:
            self._batch, self._resized_at = min(polling.MAX_PRS, self._batch * 2), now
        self._polled_at = time.time()
        self._seen_at |= {agent.id: now for agent in agents}
        self._apply(agents, pulses)
        return pulses.faults

    def _apply(self, agents: list[Agent], pulses: Pulses) -> None:
        fleet = self._ledger.agents
        to_update = merging.next_to_update(fleet.values())
        merged = {(a.issue.id, a.change.base) for a in fleet.values() if a.change.merged}
        in_cycles = sum(bool(agent.cycle) for agent in fleet.values())
        for before in agents:
            agent = fleet.get(before.id)
            if not agent or agent.change.pr != before.change.pr or agent.issue != before.issue:
                continue  # the answer is older than what we did meanwhile
            with self._ledger.edit(agent.id, durable=False) as draft:
                if agent.change.pr and (pr := pulses.prs.get(agent.change.pr.id)):
                    polling.see_pr_pulse(draft, pr, agent.id in to_update)
                    if agent.issue.id in pulses.gone:  # deleted or moved, since its repository can be read
                        self._see_state(draft, closed=True)
                if issue := pulses.issues.get(agent.issue.id):
                    ids = polling.blocker_ids(agent)
                    blockers = [(pulses.blockers.get(id), (id, agent.change.base) in merged) for id in ids]
                    polling.see_issue_pulse(draft, issue, (blockers, agent.cycle and in_cycles))
                    self._see_state(draft, issue.closed)

    def _see_state(self, draft: Draft, closed: bool) -> None:
        """A merge closes the issue, and GitHub may show the one before the other: so look twice."""
        agent = draft.agent
        if closed and agent.change.open and not agent.issue.closed and agent.id not in self._closing:
            self._closing.add(agent.id)
            agent.change.pr_pulse = None
        else:
            self._closing.discard(agent.id)
            news.see_issue(draft, closed)
