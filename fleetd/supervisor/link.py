"""The daemon's side of one run: read its output into the store, and write the outbox to its input."""

from collections.abc import Callable
from contextlib import closing

import anyio
from msgspec.structs import replace

from fleetd.core import conversation
from fleetd.core.agent import Agent
from fleetd.core.rows import Message
from fleetd.core.signals import Asked
from fleetd.drivers import DRIVERS
from fleetd.process.lines import LineReader
from fleetd.process.run import Process
from fleetd.process.watch import Bell
from fleetd.store import repos
from fleetd.supervisor.services import Services

USAGE_EVERY = 2.0
LAST_USAGE_WAIT = 0.3


class Link:
    def __init__(
        self, services: Services, agent: Agent, process: Process, notify: Callable[[bool], None]
    ) -> None:
        """`notify` hears of each batch of output and of the exit, and whether that was progress."""
        self._services = services
        self._ledger = services.ledger
        self._id = agent.id
        self._driver = DRIVERS[agent.driver]
        self._process = process
        self._notify = notify
        self._scope = anyio.CancelScope()
        self._spending = Bell()
        self.outbox = Bell()
        self.exited = False

    async def run(self) -> None:
        with self._scope:
            async with anyio.create_task_group() as tasks:
                for job in (self._write, self._follow, self._meter):
                    tasks.start_soon(job)
                await self._process.wait()
                self.exited = True
                self._notify(False)

    async def close(self) -> None:
        """End the run's processes, take in the rest of its output, and record that it is over."""
        agent = self._ledger.get(self._id)
        if agent.run and agent.run.in_turn and agent.worked and not self.exited:
            with anyio.move_on_after(LAST_USAGE_WAIT):
                await self._process.send(self._driver.ask_usage())
                await self._ledger.until(self._id, lambda now: now.reading is not agent.reading)
        await self._process.stop()
        self._scope.cancel()
        with closing(self._reader()) as reader:
            await self._take(reader, final=True)
        with self._ledger.edit(self._id) as draft:
            conversation.run_ended(draft, self._process.last_words(), self._process.exited_by_itself())

    def _reader(self) -> LineReader:
        run = self._ledger.get(self._id).run
        assert run
        return LineReader(self._process.output, run.offset)

    async def _follow(self) -> None:
        with closing(self._reader()) as reader, self._services.watcher.watch(self._process.output) as bell:
            while True:
                await self._take(reader)
                self._process.trim(reader.offset)
                await bell.wait()

    async def _take(self, reader: LineReader, final: bool = False) -> None:
        while True:
            async with self._services.intake:
                if self._scope.cancel_called and not final:
                    return  # `close` has taken over
                if (lines := reader.read(final)) is None:
                    return
                if lines:
                    self._hear(lines, reader.offset)
                    self._process.trim(reader.offset)

    def _hear(self, lines: list[str], offset: int) -> None:
        # Not durable: after a power cut the same lines are read from the file again.
        with self._ledger.edit(self._id, durable=False) as draft:
            agent, parse = draft.agent, self._driver.parse
            assert agent.run
            heard = [signal for line in lines for signal in parse(line, agent.worktree)]
            asks = agent.issue.trusted and any(type(signal) is Asked for signal in heard)
            progress = conversation.hear(
                draft, heard, repos.rules(self._services.db, agent.issue.repo) if asks else ()
            )
            agent.run.offset = offset
        if progress and agent.run.busy:
            self._spending.ring()
        self._notify(progress)

    async def _meter(self) -> None:
        """A turn can last an hour, and reports its cost only at the end unless it is asked."""
        while True:
            await self._spending.wait()
            await anyio.sleep(USAGE_EVERY)
            await self._process.send(self._driver.ask_usage())

    async def _write(self) -> None:
        run = self._ledger.get(self._id).run
        if run and not run.offset:
            await self._process.send(self._driver.ask_usage())  # what this run's totals start from
        while True:
            agent = self._ledger.get(self._id)
            unsent = [message for message in agent.messages if message.sent_to != agent.runs]
            # A run with no pid is about to be ended, and would take the message with it.
            open = agent.run and agent.run.pid and not (agent.run.closing or agent.ending)
            if not (open and unsent and await self._send(agent, unsent[0])):
                await self.outbox.wait()

    async def _send(self, agent: Agent, message: Message) -> bool:
        line = self._driver.message(agent.receipt_id(message), message.text)
        if (answer := message.answer) and answer.run == agent.runs:
            line = self._driver.answer(answer.request, answer.allow, answer.text)
        if message.interrupt and agent.run and agent.run.busy:
            # At most once: a repeat after a crash would cut off the turn that this message starts.
            with self._ledger.edit(self._id, durable=False) as draft:
                draft.update(replace(message, interrupt=False))
            line = self._driver.interrupt() + line
        if sent := await self._process.send(line):
            with self._ledger.edit(self._id, durable=False) as draft:
                conversation.mark_sent(draft, message.id, agent.runs)
        return sent
