"""The parts that the supervisor's tasks share, wired together once."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict
from urllib.parse import urlsplit

import anyio

from fleetd.config.settings import Config
from fleetd.core.agent import Agent
from fleetd.core.snapshot import Brief
from fleetd.drivers import DRIVERS
from fleetd.github.client import Client
from fleetd.github.issues import read_issue
from fleetd.github.obstacles import Dependencies
from fleetd.github.people import People
from fleetd.process.watch import FileWatcher
from fleetd.protocol.errors import FleetError
from fleetd.protocol.events import NoticeEvent
from fleetd.protocol.places import Places
from fleetd.store import repos
from fleetd.store.database import Database, Unwritable
from fleetd.supervisor.ledger import Ledger
from fleetd.supervisor.live_config import LiveConfig
from fleetd.workspace.checkout import Author, read_author
from fleetd.workspace.git import Git, Remote
from fleetd.workspace.mirror import Mirror
from fleetd.workspace.workspace import Workspace

log = logging.getLogger(__name__)

GIT_MARKER = "FLEET_GIT"
AUTHOR_LASTS = 0.25


class Furnishings(TypedDict):
    remote: Remote
    author: Author
    checkout: Path | None
    copy: tuple[str, ...]


class Services:
    def __init__(self, places: Places, env: Mapping[str, str]) -> None:
        self.places = places
        self.env = env
        self.origins: dict[str, str] = {}  # where each secret variable came from
        self.settings = LiveConfig(places.config)
        self.db = Database(places.database)
        self.ledger = Ledger(self.db, self.settings)
        self.github = Client(lambda: self.config.github, env)
        self.github.on_token = self._see_token
        self.people = People(self.github, lambda: self.config.github.trusted_bots)
        self.dependencies = Dependencies(self.github)
        self.git = Git({**env, GIT_MARKER: str(places.state)})
        self.watcher = FileWatcher()
        # Output is taken in one batch at a time, so that a request never waits behind one per agent.
        self.intake = anyio.Lock()
        # What `launch` read a moment ago, by issue, so that an agent that starts at once does not ask again.
        self.briefs: dict[str, tuple[float, Brief]] = {}
        self.problems: dict[str, str] = {}
        self.working_sandboxes: set[tuple[str, ...]] = set()
        self._authors: dict[Path | None, tuple[float, Author]] = {}
        self._reading_author = anyio.Lock(fast_acquire=True)
        self._mirrors: dict[Path, Mirror] = {}

    @property
    def config(self) -> Config:
        return self.settings.current

    def report(self, subject: str, problem: object) -> None:
        """Show a problem in `status`, or with nothing, stop showing it."""
        self.problems.pop(subject, None)
        if problem:
            self.problems[subject] = str(problem)

    def _see_token(self, refusal: str | None) -> None:
        if refusal and "token" not in self.problems:
            with self.ledger.edit_fleet() as draft:
                draft.events.append(NoticeEvent("login", refusal))
        self.report("token", refusal)

    def report_fault(self, subject: str, doing: str, error: Exception) -> None:
        """A task has died, and is about to start over."""
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, Unwritable):
            log.error("%s: %s", doing, error)
            self.report(subject, error)
        else:
            log.exception("%s failed", doing)
            self.report(subject, f"{doing} failed, and will be tried again: {error!r}")

    async def read_issue(self, repo: str, number: int, paced: bool = False) -> Brief:
        return await read_issue(self.github, self.people, repo, number, paced)

    def files(self, agent: Agent) -> Path:
        """Its runs and its logs, out of its own reach."""
        return self.places.state / "agents" / f"{agent.name}-{agent.key[:8]}"

    def agents_root(self, trusted: bool) -> Path:
        """Apart, so that one rule hides the worktrees that hold copied secrets from an outsider's issue."""
        return self.places.data / ("agents" if trusted else "untrusted")

    def checkout(self, repo: str) -> Path | None:
        """The operator's own, if it is registered and still there."""
        path = repos.checkout(self.db, repo)
        return path if path and path.is_dir() else None

    async def author(self, checkout: Path | None) -> Author:
        """A launch asks twice within a moment, and a batch of launches many times."""
        async with self._reading_author:
            now = anyio.current_time()
            if checkout not in self._authors or self._authors[checkout][0] < now:
                self._authors[checkout] = (now + AUTHOR_LASTS, await read_author(self.git, checkout))
            return self._authors[checkout][1]

    async def furnishings(self, agent: Agent) -> Furnishings:
        """What goes into a worktree besides the commits. An outsider's issue gets no copied file."""
        checkout, trusted = self.checkout(agent.issue.repo), agent.issue.trusted
        return Furnishings(
            remote=await self.remote(agent),
            author=await self.author(checkout),
            checkout=checkout if trusted else None,
            copy=self.config.repo(agent.issue.repo).copy if trusted else (),
        )

    def mirror(self, agent: Agent) -> Mirror:
        host = urlsplit(agent.issue.repo_url).hostname or "local"
        return self.mirror_at(self.places.data / "mirrors" / host / f"{agent.issue.repo.lower()}.git")

    def mirror_at(self, path: Path) -> Mirror:
        if path not in self._mirrors:
            self._mirrors[path] = Mirror(self.git, path)
        return self._mirrors[path]

    def workspace(self, agent: Agent) -> Workspace:
        placeholders = DRIVERS[agent.driver].placeholders
        return Workspace(
            self.git,
            self.mirror(agent),
            Path(agent.root),
            agent.key,
            agent.branch,
            agent.change.base,
            placeholders,
        )

    async def remote(self, agent: Agent, fork: str | None = None) -> Remote:
        """The agent's repository on GitHub, or a fork of it."""
        url, host = agent.issue.repo_url, self.github.host.name
        if urlsplit(url).hostname not in (host, None):
            raise FleetError(f"{url} is not on {host}, which github.api_url names, so it gets no token")
        url = url.removesuffix(agent.issue.repo) + fork if fork else url
        return Remote(f"{url}.git", await self.github.token())
