"""The root of the daemon's tasks. Start-up is no special case: every agent is simply looked at."""

import time
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from fleetd.core.agent import Agent
from fleetd.core.fleet import Fleet as Record
from fleetd.process.tree import end_marked
from fleetd.supervisor import notices
from fleetd.supervisor.intake import Intake
from fleetd.supervisor.janitor import Janitor
from fleetd.supervisor.launching import Launcher
from fleetd.supervisor.owner import Owner
from fleetd.supervisor.poller import Poller
from fleetd.supervisor.retry import Retry
from fleetd.supervisor.scheduler import Scheduler
from fleetd.supervisor.services import GIT_MARKER, Services


class Fleet:
    def __init__(self, services: Services, tasks: TaskGroup) -> None:
        self.services = services
        self.launcher = Launcher(services)
        self.started_at = time.time()
        self.stopping = anyio.Event()
        self._tasks = tasks
        self._owners: dict[int, Owner] = {}
        self._scheduler = Scheduler(services, self._poke)
        self.poller = Poller(services)
        self._janitor = Janitor(services)
        self._intake = Intake(services, self.launcher)

    async def start(self) -> None:
        services = self.services
        if services.ledger.agents:
            # By name too: a key agent that git once started has the marker, and is the operator's.
            await end_marked(GIT_MARKER, str(services.places.state), lambda name: name.startswith("git"))
        services.ledger.on_commit = self._committed
        services.ledger.on_fleet_change = self._fleet_changed
        services.settings.on_change = self._look_at_all
        self._tasks.start_soon(services.watcher.run)
        for name, job in (
            ("config", services.settings.run),
            ("checkpoint", services.ledger.keep_log_short),
            ("queue", self._scheduler.run),
            ("poller", self.poller.run),
            ("intake", self._intake.run),
            ("janitor", self._janitor.run),
            ("notices", lambda: notices.run(services)),
        ):
            self._tasks.start_soon(self._keep_running, name, job)
        self._look_at_all()

    def _look_at_all(self) -> None:
        self._scheduler.bell.ring()
        self.poller.bell.ring()
        self._intake.bell.ring()
        self._janitor.bell.ring()
        for id in self.services.ledger.agents:
            self._poke(id)

    def _fleet_changed(self, before: Record) -> None:
        now = self.services.ledger.fleet
        if now.paused != before.paused:
            self._look_at_all()
        elif now.accounts != before.accounts:
            self._scheduler.bell.ring()

    def _committed(self, before: Agent | None, agent: Agent) -> None:
        self._poke(agent.id)
        if not before or _to_scheduler(before) != _to_scheduler(agent):
            self._scheduler.bell.ring()

    def _poke(self, id: int) -> None:
        if id in self._owners:
            self._owners[id].poke()
        elif (owner := Owner(self.services, self._scheduler, id)).next():
            self._owners[id] = owner
            self._tasks.start_soon(self._own, id)

    async def _own(self, id: int) -> None:
        await self._owners[id].run()
        del self._owners[id]

    async def _keep_running(self, name: str, job: Callable[[], Awaitable[None]]) -> None:
        retry = Retry()
        while True:
            try:
                await job()
            except Exception as error:
                self.services.report_fault(name, f"the {name} task", error)
                await anyio.sleep(retry.failed())
                self.services.report(name, None)


def _to_scheduler(agent: Agent) -> object:
    return (
        agent.state,
        agent.holds_slot,
        agent.resting,
        agent.spent,
        agent.snooze,
        agent.ending is None,
        agent.live,
        agent.change.open,
        agent.blockers,
        agent.rank,
    )
