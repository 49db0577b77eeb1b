"""Check a launch, and store it."""

from pathlib import Path
from uuid import uuid4

import anyio

from fleetd.core import news, operator, queue, view
from fleetd.core.agent import Agent, Change
from fleetd.github.issues import Brief
from fleetd.protocol.errors import Code, FleetError
from fleetd.protocol.methods import LaunchParams
from fleetd.protocol.refs import IssueRef, parse_issue
from fleetd.store import repos
from fleetd.supervisor import confinement
from fleetd.supervisor.checkouts import known_repos, look_around
from fleetd.supervisor.services import Services
from fleetd.supervisor.starting import BRIEF_LASTS
from fleetd.workspace.checkout import read_author


class Launcher:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._last: anyio.Event | None = None

    async def launch(self, params: LaunchParams) -> Agent:
        """Launches are checked side by side, and stored in the order in which they came."""
        ahead, self._last = self._last, (stored := anyio.Event())
        try:
            return await self._launch(params, ahead)
        finally:
            stored.set()

    async def _launch(self, params: LaunchParams, ahead: anyio.Event | None) -> Agent:
        services, ledger = self._services, self._services.ledger
        here, remotes = await look_around(services, Path(params.cwd)) if params.cwd else (None, [])
        ref = self._resolve(params.ref, remotes)
        for agent in ledger.agents.values():
            if agent.issue.number == ref.number and view.is_for(agent, ref) and operator.is_live(agent):
                return agent
        brief = await services.issues.read(ref.repo, ref.number)
        read_at, issue, config = anyio.current_time(), brief.issue, services.config
        if issue.closed:
            raise FleetError(f"{issue.repo}#{issue.number} is closed.\nReopen it, then launch it again.")
        name = params.profile or config.repo(issue.repo).profile or config.default_profile
        profile = confinement.profile_named(config, name)
        confinement.find_program(name, profile, services.env)
        inside = {ref.repo.lower(), issue.repo.lower()} & {remote.lower() for remote in remotes}
        if here and inside and not services.checkout(issue.repo):
            repos.set_checkout(services.db, issue.repo, here)
        await read_author(services.git, services.checkout(issue.repo))
        notes = _notes(brief, await confinement.sandbox_lack(services, profile))
        if ahead:
            await ahead.wait()
        while busy := [
            a for a in self._agents_of(brief) if a.removal or (a.ending and not operator.is_live(a))
        ]:
            await ledger.changed(busy[0].id)
        services.briefs = {
            id: read for id, read in services.briefs.items() if read[0] > read_at - BRIEF_LASTS
        }
        services.briefs[issue.id] = (read_at, brief)
        if earlier := self._agents_of(brief):
            return earlier[0] if operator.is_live(earlier[0]) else self._again(earlier[0], brief, name, notes)
        return self._add(brief, name, notes)

    def _resolve(self, text: str, remotes: list[str]) -> IssueRef:
        if not (ref := parse_issue(text)):
            raise FleetError(
                f"{text[:200]!r} is not an issue.\nWrite org/repo#123, or the issue's URL.",
                Code.INVALID_PARAMS,
            )
        host = self._services.github.host.name
        if ref.host not in (None, host):
            raise FleetError(
                f"{text} is on {ref.host}, but the daemon talks to {host}.\n"
                "Set github.api_url to change that."
            )
        if "/" in ref.repo:
            return ref
        if not ref.repo and remotes:
            return ref._replace(repo=remotes[0])
        known = {repo.lower(): repo for repo in (*remotes, *known_repos(self._services))}
        fits = [repo for key, repo in known.items() if key.partition("/")[2] == ref.repo.lower()]
        if len(fits) != 1:
            why = f"could be in {' or '.join(fits)}" if fits else "does not say which repository it is in"
            raise FleetError(
                f"{text} {why}.\nWrite org/repo#{ref.number}, or launch from inside a checkout.",
                Code.INVALID_PARAMS,
            )
        return ref._replace(repo=fits[0])

    def _agents_of(self, brief: Brief) -> list[Agent]:
        agents = self._services.ledger.agents.values()
        return [agent for agent in agents if agent.issue.id == brief.issue.id and agent.state != "done"]

    def _again(self, agent: Agent, brief: Brief, profile: str, notes: tuple[str, ...]) -> Agent:
        """A failed or stopped agent goes on, so that its work and its pull request are not orphaned."""
        with self._services.ledger.edit(agent.id) as draft:
            operator.restart(draft, fresh=not agent.worked)
            operator.end(draft)
            news.see_issue(draft, closed=False)
            kept = (f"it was {agent.state}, and goes on with the work that it has",) if agent.worked else ()
            draft.agent.profile, draft.agent.notes = profile, notes + kept
        return draft.agent

    def _add(self, brief: Brief, profile: str, notes: tuple[str, ...]) -> Agent:
        services, issue = self._services, brief.issue
        names = queue.free_names(issue.repo, issue.number, services.ledger.agents.values())
        # A directory that the database does not know of may still hold someone's work.
        name = next(name for name in names if not (services.agents_root(issue.trusted) / name).exists())
        key, branch = str(uuid4()), f"fleet/{name}"
        agent = Agent(
            id=0,
            key=key,
            name=name,
            issue=issue,
            profile=profile,
            driver=services.config.profiles[profile].driver,
            branch=branch,
            root=str(services.agents_root(issue.trusted) / name),
            worktree="",
            change=Change(key=key, branch=branch, base=brief.default_branch),
            notes=notes,
        )
        agent.worktree = str(services.workspace(agent).worktree)
        return services.ledger.add(agent)


def _notes(brief: Brief, sandbox_lack: str | None) -> tuple[str, ...]:
    notes = []
    if sandbox_lack:
        notes.append(f"there is no sandbox here, so each command will ask for approval; {sandbox_lack}")
    if not brief.issue.trusted:
        notes.append(
            "the issue's author is not known to have write access: no files are copied in, "
            "and the first push waits for approval"
        )
    if not brief.issue.can_push:
        notes.append(f"you cannot push to {brief.issue.repo}, so the pull request will come from your fork")
    return tuple(notes)
