"""Store launches, in the order in which they came."""

from collections.abc import Sequence
from uuid import uuid4

import anyio

from fleetd.core import backlog, merging, news, operator, queue, recovery, restraint
from fleetd.core.agent import Agent
from fleetd.core.change import Change
from fleetd.core.draft import Draft
from fleetd.core.snapshot import Brief
from fleetd.core.view import view
from fleetd.protocol.methods import LaunchOptions
from fleetd.protocol.types import Launched
from fleetd.store import repos
from fleetd.supervisor import briefing, confinement
from fleetd.supervisor.preflight import Checked, Outcome, Preflight, Wish, wishes
from fleetd.supervisor.services import Services


class Launcher:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._last: anyio.Event | None = None

    async def launch(
        self, refs: Sequence[str], options: LaunchOptions, label: str | None = None, dry_run: bool = False
    ) -> list[Launched]:
        """The operator's. Checks run side by side, also with those of other calls."""
        ahead, self._last = self._last, (stored := anyio.Event())
        try:
            if options.profile:
                confinement.profile_named(self._services.config, options.profile)
            wanted = await wishes(self._services, refs, label, options.cwd)
            outcomes = await Preflight(self._services, options, paced=False).check(wanted)
            if ahead:
                await ahead.wait()
            return [await self._conclude(outcome, options, dry_run) for outcome in outcomes]
        finally:
            stored.set()

    async def take(self, wanted: Sequence[Wish]) -> list[Launched]:
        """The daemon's own."""
        outcomes = await Preflight(self._services, options := LaunchOptions(), paced=True).check(wanted)
        return [await self._conclude(outcome, options, dry_run=False) for outcome in outcomes]

    async def _conclude(self, outcome: Outcome, options: LaunchOptions, dry_run: bool) -> Launched:
        if isinstance(outcome, Agent):
            return _existing(self._services, self._services.ledger.get(outcome.id), options, dry_run)
        return await self._store(outcome, options, dry_run) if isinstance(outcome, Checked) else outcome

    async def _store(self, checked: Checked, options: LaunchOptions, dry_run: bool) -> Launched:
        services, ledger, issue = self._services, self._services.ledger, checked.brief.issue

        def earlier() -> Agent | None:
            return next(
                (a for a in ledger.agents.values() if a.issue.id == issue.id and a.state != "done"), None
            )

        while (agent := earlier()) and (agent.removal or (agent.ending and not agent.live)):
            await ledger.changed(agent.id)
        if agent and agent.live:
            return _existing(services, agent, options, dry_run)
        if not checked.wish.named and ledger.ever_had_agent(issue.id):
            return Launched(issue.ref, skipped="it has had an agent; name the issue to launch it again")
        if dry_run:
            draft = ledger.trial(agent or _new_agent(services, checked.brief, checked.profile))
            _furnish(draft, checked, options)
            draft.agent.ports = draft.agent.ports or queue.free_ports(ledger.agents.values(), draft.config)
            draft.align()
            shown = view(draft.agent, draft.config)
            backlog.take_brief(draft, checked.brief)
            return Launched(
                issue.ref, shown, prompt=next((m.text for m in draft.agent.messages if m.prompt), "")
            )
        if checked.wish.checkout and not services.checkout(issue.repo):
            repos.set_checkout(services.db, issue.repo, checked.wish.checkout)
        briefing.remember(services, checked.brief, checked.read_at)
        if agent:
            # A failed or stopped agent goes on, so that its work and its pull request are not orphaned.
            with ledger.edit(agent.id) as draft:
                operator.restart(draft, fresh=not agent.worked)
                operator.end(draft)
                _furnish(draft, checked, options)
                if agent.worked:
                    draft.agent.notes += (f"it was {agent.state}, and goes on with the work that it has",)
        else:
            draft = ledger.trial(_new_agent(services, checked.brief, checked.profile))
            _furnish(draft, checked, options)
            ledger.add(draft)
        shown, hold = view(draft.agent, draft.config), ledger.fleet.account(checked.profile).hold
        if ledger.fleet.paused or hold:
            shown.notes.append(recovery.describe(checked.profile, hold) if hold else restraint.PAUSED)
        return Launched(issue.ref, shown)


def _furnish(draft: Draft, checked: Checked, options: LaunchOptions) -> None:
    agent = draft.agent
    agent.profile, agent.notes, agent.intake = checked.profile, checked.notes, checked.wish.intake
    agent.ignore_blockers = options.ignore_blockers
    if options.auto_merge is not None:
        agent.change.auto_merge = options.auto_merge
    news.see_issue(draft, closed=False)
    backlog.see_obstacles(draft, checked.brief, checked.obstacles)


def _existing(services: Services, agent: Agent, options: LaunchOptions, dry_run: bool) -> Launched:
    """What is asked of the new launch holds for the agent that there is."""
    if agent.live and not dry_run:
        with services.ledger.edit(agent.id) as draft:
            draft.agent.change.stale |= bool(agent.blockers)
            if options.ignore_blockers:
                draft.agent.ignore_blockers, draft.agent.blockers, draft.agent.cycle = True, (), None
            if options.auto_merge is not None and agent.issue.trusted:
                merging.ask(draft, options.auto_merge)
        agent = draft.agent
    shown = view(agent, services.config)
    if options.profile not in (None, agent.profile):
        shown.notes.append(f"{agent.name} keeps the profile {agent.profile}; stop it first to change that")
    return Launched(agent.issue.ref, shown)


def _new_agent(services: Services, brief: Brief, profile: str) -> Agent:
    issue, root = brief.issue, services.agents_root(brief.issue.trusted)
    names = queue.free_names(issue.repo, issue.number, services.ledger.agents.values())
    # A directory that the database does not know of may still hold someone's work.
    name = next(name for name in names if not ((root / name).exists() or services.ledger.is_rescued(name)))
    key, settings = str(uuid4()), services.config.repo(issue.repo)
    branch = queue.branch_name(settings.branch, name, issue)
    agent = Agent(
        id=0,
        key=key,
        name=name,
        issue=issue,
        profile=profile,
        driver=services.config.profiles[profile].driver,
        branch=branch,
        root=str(root / name),
        worktree="",
        change=Change(key=key, branch=branch, base=settings.base or brief.default_branch),
    )
    agent.worktree = str(services.workspace(agent).worktree)
    return agent
