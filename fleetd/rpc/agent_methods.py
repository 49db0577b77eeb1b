"""The handlers of the `agent.*` methods."""

from contextlib import AbstractContextManager

import anyio

from fleetd.core import merging, operator, remarks
from fleetd.core.agent import Agent
from fleetd.core.draft import Draft
from fleetd.core.view import by_urgency, view
from fleetd.protocol import methods, types
from fleetd.protocol.errors import Code, FleetError
from fleetd.store import repos
from fleetd.supervisor import cleanup, overview, shelf, waiting
from fleetd.supervisor.fleet import Fleet

CLEANUPS_AT_ONCE = 4


class AgentMethods:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._services = fleet.services
        self._ledger = fleet.services.ledger
        self._db = fleet.services.db

    def _view(self, agent: Agent) -> types.AgentView:
        return view(agent, self._services.config)

    def _editing(self, params: methods.AgentParams) -> AbstractContextManager[Draft]:
        return self._ledger.edit(self._ledger.find(params.agent).id)

    async def agent_launch(self, params: methods.LaunchParams) -> types.AgentView:
        results = await self._fleet.launcher.launch([params.ref], params)
        if agent := next((result.agent for result in results if result.agent), None):
            return agent
        raise FleetError(
            results[0].error or f"{results[0].ref}: {results[0].skipped}", results[0].code or Code.FAILED
        )

    async def agent_launch_all(self, params: methods.LaunchAllParams) -> list[types.Launched]:
        return await self._fleet.launcher.launch(params.refs, params, params.label, params.dry_run)

    async def agent_summary(self, params: methods.SummaryParams) -> types.Summary:
        return overview.summary(self._services, params.since)

    async def agent_list(self, params: methods.ListParams) -> list[types.AgentView]:
        cleaned = self._ledger.cleaned() if params.all else []
        return [self._view(agent) for agent in (*by_urgency(self._ledger.agents.values()), *cleaned)]

    async def agent_get(self, params: methods.AgentParams) -> types.AgentView:
        return self._view(self._ledger.find(params.agent, to_change=False))

    async def agent_message(self, params: methods.MessageParams) -> types.MessageView:
        with self._editing(params) as draft:
            canned = f"{operator.canned(draft, params.template)}\n\n" if params.template else ""
            id = operator.message(
                draft, (canned + params.text).rstrip() if canned else params.text, params.interrupt
            )
        agent, note = draft.agent, None
        if agent.reason == "permission" and not params.interrupt:
            note = "reads it once its request is approved or denied; --interrupt does not wait"
        elif agent.snooze or agent.reason == "budget" or self._ledger.fleet.paused:
            why = agent.snooze.text if agent.snooze else agent.detail or "the fleet is paused"
            note = f"reads it later: {why}"
        return types.MessageView(id, agent.name, note)

    async def agent_reply(self, params: methods.ReplyParams) -> types.Reply:
        agent = self._ledger.find(params.agent)
        if not 0 < params.message <= agent.rows:
            raise FleetError(f"{agent.name} has no message {params.message}", Code.INVALID_PARAMS)
        text = await waiting.reply(self._services, agent.id, params.message)
        return types.Reply(text, self._view(self._ledger.get(agent.id)))

    async def agent_approve(self, params: methods.ApproveParams) -> types.Approval:
        agent = self._ledger.find(params.agent)
        with self._ledger.edit(agent.id) as draft:
            request = operator.decide(draft, allow=True)
            if params.always and not request:
                raise FleetError("--always is for tool calls; anything else is approved one at a time")
            if params.always and not agent.issue.trusted:
                raise FleetError(f"{agent.name} works on an outsider's issue, so its requests make no rules")
        ask = self._view(agent).ask
        assert ask
        if not (params.always and request):
            return types.Approval(ask, [self._view(draft.agent)])
        repos.add_rule(self._db, agent.issue.repo, request.rule)
        cleared = [agent.id]
        for other in list(self._ledger.agents.values()):
            if other.issue.repo == agent.issue.repo and other.requests:
                with self._ledger.edit(other.id) as draft:
                    if operator.apply_rule(draft, request.rule):
                        cleared.append(other.id)
        return types.Approval(
            ask, [self._view(self._ledger.get(id)) for id in dict.fromkeys(cleared)], request.rule
        )

    async def agent_deny(self, params: methods.DenyParams) -> types.AgentView:
        with self._editing(params) as draft:
            operator.decide(draft, allow=False, why=params.text)
        return self._view(draft.agent)

    async def agent_wait(self, params: methods.WaitParams) -> types.AgentView:
        return self._view(
            await waiting.state(self._services, self._ledger.find(params.agent).id, params.states)
        )

    async def agent_stop(self, params: methods.AgentParams) -> types.AgentView:
        with self._ledger.edit(id := self._ledger.find(params.agent).id) as draft:
            operator.stop(draft, "operator", "stopped by the operator")
        return self._view(await self._ledger.until(id, lambda agent: not agent.ending))

    async def agent_restart(self, params: methods.RestartParams) -> types.AgentView:
        id = self._ledger.find(params.agent).id
        await self._ledger.until(id, lambda agent: not agent.ending)
        with self._ledger.edit(id) as draft:
            operator.restart(draft, params.fresh)
        return self._view(await self._ledger.until(id, lambda agent: not agent.ending))

    async def agent_merge(self, params: methods.MergeParams) -> types.AgentView:
        with self._editing(params) as draft:
            merging.ask(draft, params.auto)
        agent = await self._ledger.until(draft.agent.id, lambda agent: not agent.change.merge_asked)
        if agent.change.merged:
            agent = await self._ledger.until(
                agent.id, lambda a: a.trouble or not a.resting or (a.settled and not a.ending)
            )
        elif agent.change.merge_refused:
            raise FleetError(f"{agent.name} cannot be merged: {agent.change.merge_refused}")
        return self._view(agent)

    async def agent_hold(self, params: methods.HoldParams) -> types.AgentView:
        with self._editing(params) as draft:
            operator.hold(draft, params.release)
        return self._view(draft.agent)

    async def agent_forward(self, params: methods.ForwardParams) -> types.AgentView:
        with self._editing(params) as draft:
            remarks.forward(draft, params.comments, params.dismiss)
        return self._view(draft.agent)

    async def agent_bump(self, params: methods.AgentParams) -> types.AgentView:
        with self._editing(params) as draft:
            operator.bump(draft, min((agent.rank for agent in self._ledger.agents.values()), default=0))
        return self._view(draft.agent)

    async def agent_diff(self, params: methods.DiffParams) -> types.Diff:
        agent = self._ledger.find(params.agent, to_change=False)
        if agent.workspace == "shelved":
            raise FleetError(f"{agent.name} has no worktree now.\nRun `fleetctl restore {agent.name}` first.")
        if agent.workspace == "none":
            raise FleetError(
                f"{agent.name} has no worktree: it is {'cleaned up' if agent.cleaned else agent.state}"
            )
        text = await self._services.workspace(agent).diff(params.stat)
        patch = (exact := text.encode(errors="surrogateescape")).decode(errors="replace")
        return types.Diff(patch, None if patch == text else exact)

    async def agent_cleanup(self, params: methods.CleanupParams) -> list[types.Cleanup]:
        named = [self._ledger.find(name).id for name in params.agents]
        ended = [agent.id for agent in self._ledger.agents.values() if not agent.live]
        results: dict[int, types.Cleanup] = {}
        limit = anyio.Semaphore(CLEANUPS_AT_ONCE)

        async def clean(id: int) -> None:
            async with limit:
                results[id] = await cleanup.clean(self._services, id, params.dry_run, params.force)

        async with anyio.create_task_group() as tasks:
            for id in (ids := dict.fromkeys(named or ended)):
                tasks.start_soon(clean, id)
        return [results[id] for id in ids]

    async def agent_restore(self, params: methods.AgentParams) -> types.AgentView:
        return self._view(await shelf.restore(self._services, self._ledger.find(params.agent).id))
