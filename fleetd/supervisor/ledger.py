"""The one writer: commits each change to an agent with its events, then tells whoever waits."""

import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from datetime import date

import anyio

from fleetd.core import view
from fleetd.core.agent import Agent
from fleetd.core.draft import Draft
from fleetd.core.fleet import Fleet, FleetDraft
from fleetd.process.watch import Bell
from fleetd.protocol.events import NoticeEvent, StateEvent
from fleetd.protocol.types import Spend
from fleetd.store import agents, events, fleet
from fleetd.store.database import Database
from fleetd.supervisor.live_config import LiveConfig

log = logging.getLogger(__name__)

CHECKPOINT_EVERY = 100


class Ledger:
    """`agents` holds every agent that is not cleaned up, exactly as last committed."""

    def __init__(self, db: Database, config: LiveConfig) -> None:
        self._db = db
        self._config = config
        self.agents = {agent.id: agent for agent in agents.load(db, cleaned=False)}
        self.fleet = fleet.load(db)
        self.on_fleet_change: Callable[[Fleet], None] = lambda before: None
        self.seq = events.last_seq(db)
        self.on_commit: Callable[[Agent | None, Agent], None] = lambda before, after: None
        self._changes: dict[int | None, anyio.Event] = {}
        self._commits = 0
        self._checkpoint_due = Bell()

    async def keep_log_short(self) -> None:
        """SQLite would do this inside a commit, with every request waiting."""
        while True:
            await self._checkpoint_due.wait()
            await anyio.to_thread.run_sync(self._db.checkpoint)

    def cleaned(self) -> list[Agent]:
        return agents.load(self._db, cleaned=True)

    def get(self, id: int) -> Agent:
        return self.agents.get(id) or agents.load_one(self._db, id)

    def find(self, text: str, to_change: bool = True) -> Agent:
        # A cleaned-up `api-1` must not be taken for a prefix of `api-12`.
        present = self.agents.values()
        namesakes = agents.load_cleaned_named(self._db, text.strip().lower())
        if agent := view.find(text, [*present, *namesakes], to_change) or view.find(
            text, self.cleaned(), to_change
        ):
            return agent
        raise view.not_found(text, present)

    def trial(self, agent: Agent) -> Draft:
        """A draft to ask questions of. Only `add` and `edit` commit one."""
        return Draft(agent, self._config.current, time.time(), self.fleet)

    def cleaned_since(self, time: float) -> list[Agent]:
        return agents.load_cleaned_since(self._db, time)

    def all_of_issue(self, issue: str) -> list[Agent]:
        return agents.load_of_issue(self._db, issue)

    def is_rescued(self, name: str) -> bool:
        """Then `fleetctl restore NAME` was promised, so the name is not given out again."""
        return any(agent.rescued for agent in agents.load_cleaned_named(self._db, name))

    def ever_had_agent(self, issue: str) -> bool:
        return agents.exist_for(self._db, issue)

    def add(self, draft: Draft) -> Agent:
        draft.agent.id = agents.next_id(self._db)
        draft.agent.created_at = draft.agent.changed_at = draft.now
        draft.align()
        draft.events = [StateEvent(draft.agent.state, draft.agent.reason, draft.agent.detail)]
        self._commit(None, draft, durable=True)
        return draft.agent

    @contextmanager
    def edit(self, id: int, durable: bool = True) -> Iterator[Draft]:
        """All or nothing. The block must not await: that is what keeps two edits from overlapping."""
        before = self.get(id)
        draft = self.trial(before)
        yield draft
        draft.align()
        if draft.events or draft.agent != before or draft.fleet is not self.fleet:
            self._commit(before, draft, durable)

    def _commit(self, before: Agent | None, draft: Draft, durable: bool) -> None:
        agent = draft.agent
        if agent.state == "queued" and (not before or before.state not in ("queued", "launching")):
            agent.rank = self.seq + 1
        was = self.fleet
        with self._writing(draft, agent, durable):
            agents.save(self._db, agent, before)
            if before and agent.spent != before.spent:
                fleet.add_spend(
                    self._db, date.today().isoformat(), agent.id, agent.issue.repo, _spend(before, agent)
                )
        self.agents[agent.id] = agent
        if agent.cleaned:
            del self.agents[agent.id]
        if not before or (before.state, before.reason) != (agent.state, agent.reason):
            log.info("%s is %s%s", agent.name, agent.state, f" ({agent.reason})" if agent.reason else "")
        self._tell(agent.id, was)
        self.on_commit(before, agent)

    @contextmanager
    def edit_fleet(self, durable: bool = True) -> Iterator[FleetDraft]:
        was, draft = self.fleet, FleetDraft(self.fleet, self._config.current, time.time())
        yield draft
        if draft.events or draft.fleet != was:
            with self._writing(draft, None, durable):
                pass
            self._tell(None, was)

    @contextmanager
    def _writing(self, draft: FleetDraft, agent: Agent | None, durable: bool) -> Iterator[None]:
        for seq, event in enumerate(draft.events, self.seq + 1):
            event.seq, event.at = seq, draft.now
            event.agent = agent.name if agent and type(event) is not NoticeEvent else ""
        with self._db.transaction(durable):
            yield
            if draft.fleet is not self.fleet:
                fleet.save(self._db, draft.fleet)
            events.append(self._db, agent.id if agent else 0, draft.events)
        self.fleet, self.seq = draft.fleet, self.seq + len(draft.events)
        self._commits += 1
        if not self._commits % CHECKPOINT_EVERY:
            self._checkpoint_due.ring()

    def _tell(self, id: int | None, was: Fleet) -> None:
        for key in (id, None):
            if change := self._changes.pop(key, None):
                change.set()
        if self.fleet is not was:
            self.on_fleet_change(was)

    async def changed(self, id: int | None) -> None:
        """Wait for the next commit to this agent, or to any."""
        await self._changes.setdefault(id, anyio.Event()).wait()

    async def until(self, id: int, test: Callable[[Agent], object]) -> Agent:
        while not test(agent := self.get(id)):
            await self.changed(id)
        return agent

    async def follow(self, after: int, id: int | None, output: bool) -> AsyncIterator[list[bytes]]:
        """Pages of events, for ever. Each follower reads the store at its own pace, with no buffer."""
        while True:
            page, after = events.page(self._db, after, id, output)
            if page:
                yield page
            else:
                after = max(after, self.seq)
                await self.changed(id)


def _spend(before: Agent, after: Agent) -> Spend:
    usd, run = after.spent.usd - before.spent.usd, after.run or before.run
    notional = run is not None and run.billing == "subscription"
    return Spend(after.name, 0.0 if notional else usd, usd if notional else 0.0, unknown=not usd)
