"""The handlers of the methods that are about no one agent."""

import os
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from msgspec import Raw

from fleetd import __version__
from fleetd.core import recovery
from fleetd.protocol import methods, types
from fleetd.protocol.errors import Code, FleetError
from fleetd.store import events, repos
from fleetd.supervisor import checkouts, janitor, overview, reports, secrets
from fleetd.supervisor.fleet import Fleet


class Feed(NamedTuple):
    """A result that is followed by notifications."""

    result: types.Subscription
    pages: AsyncIterator[list[bytes]]


class FleetMethods:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._services = fleet.services
        self._ledger = fleet.services.ledger
        self._db = fleet.services.db

    async def issue_list(self, params: methods.IssuesParams) -> list[types.IssueView]:
        return await overview.issue_tree(self._services, params)

    async def events_list(self, params: methods.EventsParams) -> list[Raw]:
        id, after = self._scope(params), params.after or 0
        if params.last is not None:
            after = max(after, events.seq_before_last(self._db, params.last, id, params.output))
        return list(map(Raw, events.page(self._db, after, id, params.output)[0]))

    async def events_subscribe(self, params: methods.SubscribeParams) -> Feed:
        after = self._ledger.seq if params.after is None else params.after
        if after > self._ledger.seq:
            raise FleetError(
                f"there is no event {after} yet: the last is {self._ledger.seq}", Code.INVALID_PARAMS
            )
        after = max(after, events.first_seq(self._db) - 1)  # the client can tell that older ones were cleared
        return Feed(types.Subscription(after), self._ledger.follow(after, self._scope(params), params.output))

    def _scope(self, params: methods.SubscribeParams) -> int | None:
        return None if params.agent is None else self._ledger.find(params.agent, to_change=False).id

    async def repo_add(self, params: methods.RepoAddParams) -> types.RepoView:
        return checkouts.repo_view(
            self._services, await checkouts.register(self._services, params.path, params.repo)
        )

    async def repo_list(self, params: types.Empty) -> list[types.RepoView]:
        return [checkouts.repo_view(self._services, name) for name in checkouts.known_repos(self._services)]

    async def repo_remove(self, params: methods.RepoParams) -> types.Empty:
        repos.forget(self._db, checkouts.known_repo(self._services, params.repo))
        return types.Empty()

    async def repo_revoke(self, params: methods.RevokeParams) -> types.RepoView:
        repo = checkouts.known_repo(self._services, params.repo)
        if not repos.remove_rule(self._db, repo, params.rule):
            raise FleetError(
                f"{repo} has no rule {params.rule!r}.\nRun `fleetctl repo list` to see its rules."
            )
        return checkouts.repo_view(self._services, repo)

    async def daemon_status(self, params: types.Empty) -> types.DaemonStatus:
        services, agents = self._services, self._ledger.agents.values()
        return types.DaemonStatus(
            pid=os.getpid(),
            version=__version__,
            started_at=self._fleet.started_at,
            socket=str(services.places.socket),
            config=str(services.places.config),
            log=str(services.places.log),
            max_agents=services.config.max_agents,
            slots_used=sum(agent.holds_slot for agent in agents),
            queued=sum(agent.state == "queued" for agent in agents),
            seq=self._ledger.seq,
            config_error=services.settings.error,
            problems=reports.problems(services),
            paused=self._ledger.fleet.paused,
            github=self._fleet.poller.health(),
        )

    async def daemon_stop(self, params: types.Empty) -> types.Empty:
        self._fleet.stopping.set()
        return types.Empty()

    async def rpc_discover(self, params: types.Empty) -> dict[str, Any]:
        from fleetd.rpc.discover import openrpc  # rarely needed, like the doctor

        return openrpc()

    async def daemon_health(self, params: types.Empty) -> types.Health:
        return reports.health(self._services)

    async def daemon_doctor(self, params: types.Empty) -> list[types.Finding]:
        from fleetd.supervisor import doctor  # rarely needed, so it takes no memory until then

        return await doctor.findings(self._services)

    async def daemon_credentials(self, params: types.Empty) -> types.Credentials:
        return await secrets.credentials(self._services)

    async def fleet_pause(self, params: types.Empty) -> types.Empty:
        with self._ledger.edit_fleet() as draft:
            recovery.set_paused(draft, True)
        return types.Empty()

    async def fleet_resume(self, params: types.Empty) -> types.Empty:
        with self._ledger.edit_fleet() as draft:
            recovery.set_paused(draft, False)
        return types.Empty()

    async def fleet_usage(self, params: methods.UsageParams) -> types.UsageReport:
        return reports.usage(self._services, params.days)

    async def fleet_disk(self, params: types.Empty) -> types.DiskUse:
        return await janitor.measure(self._services)

    async def fleet_metrics(self, params: types.Empty) -> types.Metrics:
        return types.Metrics(reports.metrics(self._services, self._fleet.poller.health()))
