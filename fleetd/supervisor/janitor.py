"""The task that clears what is past its retention. It deletes no work that is nowhere else."""

import logging
import shutil
import time
from pathlib import Path

import anyio

from fleetd.core.agent import Agent
from fleetd.process.watch import Bell
from fleetd.protocol.errors import FleetError
from fleetd.protocol.types import DiskUse
from fleetd.store import events
from fleetd.supervisor import cleanup
from fleetd.supervisor.services import Services
from fleetd.supervisor.starting import run_directory
from fleetd.workspace.files import disk_use

log = logging.getLogger(__name__)

FIRST_ROUND = 60.0  # a daemon that is started for one command has other things to do
ROUND = 3600.0


class Janitor:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.bell = Bell()

    async def run(self) -> None:
        began, longest = anyio.current_time(), FIRST_ROUND
        while True:
            keep = self._services.config.retention
            pause = max(0.2, min(longest, keep.merged.seconds, keep.parked.seconds, keep.events.seconds))
            if (left := began + pause - anyio.current_time()) > 0:
                await self.bell.wait(left)
                continue
            await self._round(time.time())
            began, longest = anyio.current_time(), ROUND

    async def _round(self, now: float) -> None:
        services, keep = self._services, self._services.config.retention
        for id in list(services.ledger.agents):
            if agent := services.ledger.agents.get(id):
                await self._tidy(agent, now)
        while events.prune(services.db, now - keep.events.seconds):
            await anyio.sleep(0.01)
        in_use = {agent.snapshot for agent in services.ledger.agents.values() if agent.snapshot}
        for path in services.places.data.glob("mirrors/*/*/*.git"):
            try:
                for ref in await services.mirror_at(path).sweep(now, keep=in_use):
                    log.info("swept %s, whose content is on the base branch", ref)
            except FleetError as error:
                log.warning("cannot sweep %s: %s", path, error)

    async def _tidy(self, agent: Agent, now: float) -> None:
        services, keep, age = self._services, self._services.config.retention, now - agent.changed_at
        if agent.state == "done" and agent.change.merged and age > keep.merged.seconds:
            await cleanup.clean(services, agent.id, dry_run=False, force=False)
            return
        if (
            agent.state == "parked"
            and agent.resting
            and agent.workspace == "ready"
            and age > keep.parked.seconds
        ):
            with services.ledger.edit(agent.id, durable=False) as draft:
                draft.agent.chore = draft.agent.chore or "shelve"
        current = run_directory(services, agent) if agent.run else None
        for run in services.files(agent).glob("run-*"):
            if (
                run != current
                and now - max(path.stat().st_mtime for path in (run, *run.iterdir())) > keep.events.seconds
            ):
                shutil.rmtree(run, ignore_errors=True)


async def measure(services: Services) -> DiskUse:
    places, roots = services.places, {a.name: Path(a.root) for a in services.ledger.agents.values()}
    return await anyio.to_thread.run_sync(
        lambda: DiskUse(
            agents={name: disk_use(root) for name, root in roots.items()},
            mirrors=disk_use(places.data / "mirrors"),
            state=disk_use(places.state),
            free=shutil.disk_usage(places.data).free,
        )
    )
