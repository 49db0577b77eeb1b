"""The task that hands out slots."""

from collections import Counter
from collections.abc import Callable
from math import inf

import anyio

from fleetd.core import queue
from fleetd.core.lifecycle import Trigger
from fleetd.process.watch import Bell
from fleetd.supervisor.services import Services

MAX_BACKOFF = 60.0


def backoff(failures: int) -> float:
    return float(min(0.5 * 2 ** min(failures, 10), MAX_BACKOFF))


class Scheduler:
    """`wanted` are the agents that should give up their process as soon as they are at rest."""

    def __init__(self, services: Services, poke: Callable[[int], None]) -> None:
        self._services = services
        self._poke = poke
        self._not_before: dict[int, float] = {}
        self._deferrals: Counter[int] = Counter()
        self.bell = Bell()
        self.wanted: set[int] = set()

    async def run(self) -> None:
        ledger = self._services.ledger
        while True:
            now = anyio.current_time()
            self._not_before = {id: at for id, at in self._not_before.items() if at > now}
            plan = queue.plan(ledger.agents.values(), self._services.config, self._not_before)
            for agent in plan.admit:
                with ledger.edit(agent.id, durable=False) as draft:
                    draft.move(Trigger.ADMIT)
            newly, self.wanted = plan.wanted - self.wanted, plan.wanted
            for id in newly:
                self._poke(id)
            await self.bell.wait(min(self._not_before.values(), default=inf) - now)

    def defer(self, id: int, why: str) -> None:
        """GitHub is out of reach: back to the queue, rather than fail one launch after another."""
        self._not_before[id] = anyio.current_time() + backoff(self._deferrals[id])
        self._deferrals[id] += 1
        with self._services.ledger.edit(id) as draft:
            if not draft.agent.ending:
                draft.move(Trigger.DEFER, "github", why)

    def started(self, id: int) -> None:
        del self._deferrals[id]
