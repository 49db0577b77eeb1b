"""The one task that watches GitHub for the whole fleet."""

import anyio

from fleetd.core import news
from fleetd.core.agent import Agent
from fleetd.core.operator import is_live
from fleetd.github.news import BATCH, Lookout
from fleetd.process.watch import Bell
from fleetd.protocol.errors import FleetError
from fleetd.supervisor.services import Services


class Poller:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._lookout = Lookout(services.github)
        self._closing: set[int] = set()
        self.bell = Bell()

    async def run(self) -> None:
        problems = self._services.problems
        while True:
            began = anyio.current_time()
            try:
                faults = await self._round()
            except FleetError as error:
                faults = [str(error)]
            problems.pop("github", None)
            if faults:
                problems["github"] = f"what is shown of GitHub may be out of date: {faults[0]}"
            while (
                left := began + self._services.config.github.poll_interval.seconds - anyio.current_time()
            ) > 0:
                await self.bell.wait(left)
            await anyio.lowlevel.checkpoint()

    async def _round(self) -> list[str]:
        # A stopped agent's pull request is watched too: it can still be merged.
        agents = [a for a in self._services.ledger.agents.values() if is_live(a) or a.change.open]
        faults = []
        for start in range(0, len(agents), BATCH):
            faults += await self._look(agents[start : start + BATCH])
        return faults

    async def _look(self, agents: list[Agent]) -> list[str]:
        ledger = self._services.ledger
        prs = [agent.change.pr for agent in agents if agent.change.pr and agent.change.open]
        seen = await self._lookout.look([agent.issue.id for agent in agents], prs)
        for before in agents:
            agent = ledger.agents.get(before.id)
            if not agent or agent.change != before.change or agent.issue != before.issue:
                continue  # the answer is older than what we did meanwhile
            pr = seen.prs.get(agent.change.pr.id) if agent.change.pr else None
            closed = seen.closed.get(agent.issue.id, agent.issue.closed)
            if closed and not agent.issue.closed and agent.change.open and (not pr or pr.state == "open"):
                # A merge closes the issue, and GitHub may show the one before the other: look once more.
                closed = pr is not None and agent.id in self._closing
                self._closing.add(agent.id)
            else:
                self._closing.discard(agent.id)
            if closed != agent.issue.closed or (pr and pr != agent.change.pr):
                with ledger.edit(agent.id) as draft:
                    if pr:
                        news.see_pr(draft, pr)
                    news.see_issue(draft, closed)
        return seen.faults
