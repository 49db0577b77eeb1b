"""The task that hands out slots."""

from collections import defaultdict
from collections.abc import Callable
from math import inf

from fleetd.core import queue
from fleetd.core.lifecycle import Trigger
from fleetd.process.watch import Bell
from fleetd.supervisor.retry import Retry
from fleetd.supervisor.services import Services


class Scheduler:
    """`wanted` are the agents that should give up their process as soon as they are at rest."""

    def __init__(self, services: Services, poke: Callable[[int], None]) -> None:
        self._services = services
        self._poke = poke
        self._retries: defaultdict[int, Retry] = defaultdict(Retry)
        self.bell = Bell()
        self.wanted: set[int] = set()

    async def run(self) -> None:
        ledger = self._services.ledger
        while True:
            deferred = {id: left for id, retry in self._retries.items() if (left := retry.left())}
            plan = queue.plan(ledger.agents.values(), self._services.config, deferred)
            self._explain(plan.capped)
            for agent in plan.admit:
                with ledger.edit(agent.id, durable=False) as draft:
                    draft.move(Trigger.ADMIT)
            newly, self.wanted = plan.wanted - self.wanted, plan.wanted
            for id in newly:
                self._poke(id)
            await self.bell.wait(min(deferred.values(), default=inf))

    def _explain(self, capped: set[int]) -> None:
        ledger = self._services.ledger
        for id in capped ^ {agent.id for agent in ledger.agents.values() if agent.reason == "open_prs"}:
            with ledger.edit(id, durable=False) as draft:
                why = ("open_prs", "its repository is at max_open_prs") if id in capped else ("slot", "")
                draft.move(Trigger.DEFER, *why)

    def defer(self, id: int, why: str) -> None:
        """GitHub is out of reach: back to the queue, rather than fail one launch after another."""
        self._retries[id].failed()
        with self._services.ledger.edit(id) as draft:
            if not draft.agent.ending:
                draft.move(Trigger.DEFER, "github", why)

    def started(self, id: int) -> None:
        self._retries.pop(id, None)
