"""The task that hands out slots, and holds agents back when it must."""

import shutil
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import date
from math import inf

import anyio
import psutil
from msgspec.structs import replace

from fleetd.config.settings import Profile
from fleetd.core import queue, recovery, restraint
from fleetd.core.lifecycle import Trigger
from fleetd.drivers import DRIVERS
from fleetd.process.watch import Bell
from fleetd.protocol.events import NoticeEvent
from fleetd.store import fleet
from fleetd.supervisor.retry import Retry
from fleetd.supervisor.services import Services

# While anything is held back. The times involved are the wall clock's, which can jump.
LOOK_EVERY = 5.0
_OTHERS_REASONS = ("blocked", "cycle", "github")


class Scheduler:
    """`wanted` are the agents that should give up their process as soon as they are at rest."""

    def __init__(self, services: Services, poke: Callable[[int], None]) -> None:
        self._services = services
        self._ledger = services.ledger
        self._poke = poke
        self._retries: defaultdict[str, Retry] = defaultdict(Retry)
        self.bell = Bell()
        self.wanted: set[int] = set()

    async def run(self) -> None:
        with self._ledger.edit_fleet() as draft:
            for profile, account in draft.fleet.accounts.items():
                if account.hold and account.hold.cause == "login":
                    recovery.try_now(draft, profile)  # a new daemon may have a new key
        while True:
            self._review_holds()
            now = self._conditions()
            self._restrain(now)
            await self.bell.wait(self._admit(now))
            await anyio.lowlevel.checkpoint()

    def _conditions(self) -> restraint.Conditions:
        services, today = self._services, date.today()
        spent = (
            fleet.spend_by(services.db, "total", today.isoformat())
            if services.config.budget_usd_per_day
            else ()
        )
        launches = any(
            agent.state == "queued" and not agent.session for agent in self._ledger.agents.values()
        )
        return restraint.Conditions(
            fleet=self._ledger.fleet,
            config=services.config,
            now=time.time(),
            day_began=time.mktime(today.timetuple()),
            spent_today=sum(spend.usd + spend.notional_usd for spend in spent),
            free_disk=shutil.disk_usage(services.places.data).free if launches else inf,
            free_memory=psutil.virtual_memory().available if launches else inf,
        )

    def _review_holds(self) -> None:
        with self._ledger.edit_fleet() as draft:
            for name, account in draft.fleet.accounts.items():
                if not (hold := account.hold):
                    continue
                # With nobody to try, it would never be seen to end.
                idle = not any(a.live and a.profile == name for a in self._ledger.agents.values())
                if name not in draft.config.profiles or (draft.now >= hold.until if hold.sure else idle):
                    recovery.lift(draft, name)
                elif (
                    hold.cause == "login"
                    and (login := self._login(draft.config.profiles[name])) != hold.login
                ):
                    draft.set_account(name, hold=replace(hold, login=login))
                    if hold.login is not None:
                        recovery.try_now(draft, name)

    def _login(self, profile: Profile) -> str:
        """Changes with a new login. The files are not read."""
        files = DRIVERS[profile.driver].login_files({**self._services.env, **profile.env})
        return repr([path.stat().st_mtime_ns if path.exists() else None for path in files])

    def _restrain(self, now: restraint.Conditions) -> None:
        agents = list(self._ledger.agents.values())
        probes = restraint.probes(agents, now)
        for agent in agents:
            if restraint.needs_look(agent, now):
                with self._ledger.edit(agent.id) as draft:
                    restraint.restrain(draft, now, agent.id in probes)
        kind, why = now.shortage() or (None, None)
        self._services.report("resources", why and f"launches wait: {why}")
        if kind != now.fleet.shortage:
            with self._ledger.edit_fleet() as whole:
                whole.fleet = replace(whole.fleet, shortage=kind)
                if why:
                    whole.events.append(NoticeEvent("budget" if kind == "budget" else "resources", why))

    def _admit(self, now: restraint.Conditions) -> float:
        """Returns the seconds until it must look again."""
        ledger, agents = self._ledger, self._ledger.agents.values()
        # By repository, or a long queue would spend the GitHub budget on finding the same outage.
        outages = {repo: left for repo, retry in self._retries.items() if (left := retry.left())}
        deferred = {
            a.id for a in agents if a.issue.repo in outages and (a.reason == "github" or not a.session)
        }
        plan = queue.plan(agents, now, deferred)
        admitted = {agent.id for agent in plan.admit}
        for agent in [a for a in agents if a.state == "queued" and a.id not in admitted and not a.ending]:
            why = plan.hindered.get(agent.id, ("slot", ""))
            if why != (agent.reason, agent.detail) and (
                agent.id in plan.hindered or agent.reason not in _OTHERS_REASONS
            ):
                with ledger.edit(agent.id, durable=False) as draft:
                    draft.move(Trigger.DEFER, *why)
        for agent in plan.admit:
            with ledger.edit(agent.id, durable=False) as draft:
                draft.move(Trigger.ADMIT)
                recovery.probed(draft, agent.profile)
        newly, self.wanted = plan.wanted - self.wanted, plan.wanted
        for id in newly:
            self._poke(id)
        waits = [
            *(agent.snooze for agent in agents),
            *(account.hold for account in ledger.fleet.accounts.values()),
        ]
        times = [wait.until - now.now for wait in waits if wait and wait.until and wait.until > now.now]
        restrained = (
            any(waits) or plan.hindered or now.fleet.shortage or any(a.reason == "budget" for a in agents)
        )
        return min([*outages.values(), *times, LOOK_EVERY if restrained else inf])

    def defer(self, id: int, why: str) -> None:
        """GitHub or git is out of reach: back to the queue, rather than fail one launch after another."""
        if not (retry := self._retries[self._ledger.get(id).issue.repo]).left():
            retry.failed()
        with self._ledger.edit(id) as draft:
            if not draft.agent.ending:
                draft.move(Trigger.DEFER, "github", why)

    def started(self, id: int) -> None:
        if not (agent := self._ledger.get(id)).session:
            self._retries.pop(agent.issue.repo, None)
