"""From what the operator typed to issues that are fit to launch. Nothing is stored here."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import anyio
from msgspec import Struct

from fleetd.core.agent import Agent, Intake
from fleetd.core.snapshot import Brief, Obstacles
from fleetd.github.issues import open_issues
from fleetd.protocol.errors import Code, FleetError
from fleetd.protocol.methods import MAX_LAUNCHES, LaunchOptions
from fleetd.protocol.refs import parse_issue
from fleetd.protocol.types import Launched
from fleetd.supervisor import briefing, checkouts, confinement
from fleetd.supervisor.services import Services

CHECKS_AT_ONCE = 8


class Wish(Struct, frozen=True):
    """One issue to launch. Unless it was `named`, it is not taken again once it has had an agent."""

    repo: str
    number: int
    named: bool = True
    intake: Intake | None = None
    checkout: Path | None = None  # the operator is in a checkout of this repository


class Checked(Struct):
    wish: Wish
    brief: Brief
    read_at: float
    profile: str
    notes: tuple[str, ...]
    obstacles: Obstacles


Outcome = Checked | Agent | Launched  # fit to launch; already has this agent; refused or skipped


def _failure(ref: str, error: FleetError) -> Launched:
    return Launched(ref, error=str(error), code=error.code)


async def wishes(
    services: Services, refs: Sequence[str], label: str | None, cwd: str | None
) -> list[Wish | Launched]:
    here, remotes = await checkouts.look_around(services, cwd)
    found: list[Wish | Launched] = []
    for text in refs or ([""] if label else []):
        try:
            if label:
                repo = checkouts.named_repo(services, text, remotes)
                numbers = [
                    node["number"]
                    async for node in open_issues(services.github, "labelled", repo, label=label)
                ]
            elif ref := parse_issue(text):
                repo, numbers = checkouts.resolve_repo(services, ref.repo, ref.host, remotes), [ref.number]
            else:
                remedy = "Write org/repo#123 or the issue's URL; a repository needs --label."
                raise FleetError(f"{text[:200]!r} is not an issue.\n{remedy}", Code.INVALID_PARAMS)
        except FleetError as error:
            found.append(_failure(text, error))
            continue
        checkout = here if repo.lower() in map(str.lower, remotes) else None
        found += [
            Wish(repo, n, not label, Intake(label, repo, n) if label else None, checkout) for n in numbers
        ]
    if len(found) > MAX_LAUNCHES:
        raise FleetError(f"that is {len(found)} issues, and the limit of one launch is {MAX_LAUNCHES}")
    return found


class Preflight:
    def __init__(self, services: Services, options: LaunchOptions, paced: bool) -> None:
        self._services = services
        self._options = options
        self._paced = paced
        self._limit = anyio.Semaphore(CHECKS_AT_ONCE, fast_acquire=True)
        self._seen: set[tuple[str, int]] = set()
        self._live = {
            (a.issue.repo.lower(), a.issue.number): a for a in services.ledger.agents.values() if a.live
        }

    async def check(self, wanted: Sequence[Wish | Launched]) -> list[Outcome]:
        """In order, with a parent replaced by its open sub-issues."""
        results: list[list[Outcome]] = [[] for _ in wanted]

        async def one(wish: Wish, result: list[Outcome]) -> None:
            try:
                async with self._limit:
                    outcome = await self._check(wish)
                result += await self.check(outcome) if isinstance(outcome, list) else [outcome]
            except FleetError as error:
                result.append(_failure(f"{wish.repo}#{wish.number}", error))

        async with anyio.create_task_group() as tasks:
            for wish, result in zip(wanted, results, strict=True):
                if isinstance(wish, Launched):
                    result.append(wish)
                elif (key := (wish.repo.lower(), wish.number)) not in self._seen:
                    self._seen.add(key)
                    if key in self._live:
                        result.append(self._live[key])
                    else:
                        tasks.start_soon(one, wish, result)
                        tasks.start_soon(self._read_ahead, wish)
        return [outcome for result in results for outcome in result]

    async def _read_ahead(self, wish: Wish) -> None:
        """Git answers while GitHub does. If it fails, `_check` asks again and says so."""
        with suppress(FleetError):
            await self._services.author(self._services.checkout(wish.repo) or wish.checkout)

    async def _check(self, wish: Wish) -> Outcome | list[Wish]:
        services, config = self._services, self._services.config
        brief = await services.read_issue(wish.repo, wish.number, self._paced)
        read_at, issue = anyio.current_time(), brief.issue
        if issue.closed:
            raise FleetError(f"{issue.ref} is closed.\nReopen it, then launch it again.")
        if brief.children:
            return [
                Wish(repo, number, False, wish.intake, wish.checkout if repo == issue.repo else None)
                for repo, number in brief.children
            ]
        if brief.is_parent and not wish.named:
            return Launched(issue.ref, skipped="all its sub-issues are closed")
        name = self._options.profile or config.repo(issue.repo).profile or config.default_profile
        profile = confinement.profile_named(config, name)
        confinement.find_program(name, profile, services.env)
        await services.author(services.checkout(issue.repo) or wish.checkout)
        notes = _notes(brief, await confinement.sandbox_lack(services, profile))
        if config.repo(issue.repo).copy and not (services.checkout(issue.repo) or wish.checkout):
            notes += (f"`copy` has no checkout of {issue.repo} to copy from; run `fleetctl repo add` in one",)
        obstacles = await briefing.find_obstacles(
            services, brief, wish.intake, self._options.ignore_blockers, self._paced
        )
        return Checked(wish, brief, read_at, name, notes, obstacles)


def _notes(brief: Brief, sandbox_lack: str | None) -> tuple[str, ...]:
    issue = brief.issue
    notes = [f"{issue.ref} {rival}" for rival in brief.rivals]
    if sandbox_lack:
        notes.append(f"there is no sandbox here, so each command will ask for approval; {sandbox_lack}")
    if not issue.trusted:
        notes.append(
            f"the author of {issue.ref} is not known to have write access: no files are copied in, "
            "the first push waits for approval, and nothing is merged automatically"
        )
    if not issue.can_push:
        notes.append(f"you cannot push to {issue.repo}, so the pull request will come from your fork")
    return tuple(notes)
