"""The one task that acts for an agent. It lives only while there is something to do."""

from collections.abc import Awaitable, Callable
from errno import EDQUOT, ENOSPC
from math import inf

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from fleetd.core import conversation, merging, operator
from fleetd.core.agent import Agent, Ending
from fleetd.core.lifecycle import Trigger
from fleetd.core.steps import Moment, Step, is_unsaved, next_step
from fleetd.process.run import Process
from fleetd.process.watch import Bell
from fleetd.protocol.errors import FleetError, TransientError
from fleetd.protocol.types import ENDED
from fleetd.store.database import Unwritable
from fleetd.supervisor import cleanup, looking, outbox, publishing, shelf, starting
from fleetd.supervisor.link import Link
from fleetd.supervisor.retry import Retry
from fleetd.supervisor.scheduler import Scheduler
from fleetd.supervisor.services import Services

# The steps that wait for git or GitHub, and can be cut short and repeated.
_MAY_HANG = {
    Step.SETTLE: "looking at its work",
    Step.PUBLISH: "publishing",
    Step.LOOK: "reading its news",
}
_GIVE_WAY_TO_ENDING = (Step.START, *_MAY_HANG)
PATIENCE = 15.0


def _plain_if_disk_full(error: Exception) -> Exception:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OSError) and error.errno in (ENOSPC, EDQUOT):
        return Unwritable(f"the disk is full; agents go on once there is room ({error.strerror})")
    return error


class Owner:
    def __init__(self, services: Services, scheduler: Scheduler, id: int) -> None:
        self._services = services
        self._ledger = services.ledger
        self._scheduler = scheduler
        self._id = id
        self._bell = Bell()
        self._link: Link | None = None
        self._doing: tuple[Step, anyio.CancelScope] | None = None
        self._slow: Step | None = None  # the step that took long, and has not got through since
        # Monotonic, so that a laptop's sleep marks nobody stuck.
        self._active_at = anyio.current_time()
        self._launch_by = self._active_at + services.config.launch_timeout.seconds
        self._publishing, self._looking = Retry(), Retry()
        self._rows = self._agent.rows

    @property
    def _agent(self) -> Agent:
        return self._ledger.get(self._id)

    def poke(self, progress: bool = False) -> None:
        """Have it look at its agent again."""
        agent = self._agent
        if progress or agent.rows != self._rows:
            self._active_at, self._rows = anyio.current_time(), agent.rows
        if self._link and agent.outbox:
            self._link.outbox.ring()
        if agent.ending and self._doing and self._doing[0] in _GIVE_WAY_TO_ENDING:
            self._doing[1].cancel()
        self._bell.ring()

    def next(self) -> tuple[float, Step] | None:
        return next_step(self._agent, self._services.config, self._moment())

    def _moment(self) -> Moment:
        now = anyio.current_time()
        return Moment(
            quiet=now - self._active_at,
            exited=bool(self._link and self._link.exited),
            slot_wanted=self._id in self._scheduler.wanted,
            paused=self._ledger.fleet.paused,
            retry_in=self._publishing.left(),
            look_in=self._looking.left(),
            launch_left=self._launch_by - now,
        )

    async def run(self) -> None:
        """A fault here, be it a bug or a full disk, ends no run: the owner starts over from the store."""
        problem, crashes = f"agent {self._id}", Retry()
        while self.next():
            try:
                await self._serve(problem)
            except Exception as error:
                doing = f"supervising {self._agent.name}"
                self._services.report_fault(problem, doing, _plain_if_disk_full(error))
                await anyio.sleep(crashes.failed())
        for subject in (problem, f"look {self._id}", f"slow {self._id}"):
            self._services.report(subject, None)

    async def _serve(self, problem: str) -> None:
        async with anyio.create_task_group() as tasks:
            self._link = None
            while due := self.next():
                if (run := (agent := self._agent).run) and not self._link:
                    directory = starting.run_directory(self._services, agent)
                    self._attach(tasks, Process(directory, agent.key, run.pid, run.started))
                    self._active_at = anyio.current_time()
                elif due[0] > 0:
                    await self._bell.wait(due[0])
                else:
                    await self._take(due[1], tasks)
                self._services.report(problem, None)

    def _attach(self, tasks: TaskGroup, process: Process) -> None:
        self._link = Link(self._services, self._agent, process, self.poke)
        tasks.start_soon(self._link.run)

    async def _take(self, step: Step, tasks: TaskGroup) -> None:
        try:
            async with anyio.create_task_group() as doing:
                self._doing = (step, doing.cancel_scope)
                if step in _MAY_HANG:
                    doing.start_soon(self._mind, step, doing.cancel_scope)
                await self._do(step, tasks)
                doing.cancel_scope.cancel()
                if self._slow is step or (step in _MAY_HANG and not self._agent.action):
                    self._slow = None
                    self._services.report(f"slow {self._id}", None)
        finally:
            self._doing = None
        await anyio.lowlevel.checkpoint()

    async def _mind(self, step: Step, scope: anyio.CancelScope) -> None:
        """Show a step that takes long, and have it give way to any other, so that it keeps no slot."""
        if self._slow is not step:
            await anyio.sleep(PATIENCE)
        self._slow = step
        slow = f"{_MAY_HANG[step]} has taken over {PATIENCE:g} s: git or GitHub is slow, or hangs"
        self._services.report(f"slow {self._id}", f"{self._agent.name}: {slow}")
        if step is not Step.LOOK:
            with self._ledger.edit(self._id, durable=False) as draft:
                draft.agent.trouble = slow
        while True:
            moment = replace(self._moment(), retry_in=inf, look_in=inf)
            due = next_step(self._agent, self._services.config, moment)
            if due and due[0] <= 0:
                break
            await self._bell.wait(due[0] if due else inf)
        (self._looking if step is Step.LOOK else self._publishing).failed()
        scope.cancel()

    async def _do(self, step: Step, tasks: TaskGroup) -> None:
        services, id = self._services, self._id
        match step:
            case Step.START:
                await self._start(tasks)
            case Step.REAP:
                assert self._link
                await self._link.close()
                self._link = None
            case Step.END:
                await self._end()
            case Step.REMOVE:
                await cleanup.remove(services, id)
            case Step.CHORE:
                await shelf.do_chore(services, id)
            case Step.SNAPSHOT:
                await shelf.save(services, id)
            case Step.SETTLE:
                since = self._active_at
                await self._retrying(
                    lambda: publishing.settle(services, id, lambda: self._active_at == since)
                )
            case Step.PUBLISH:
                await self._retrying(lambda: outbox.perform(services, id))
            case Step.LOOK:
                await self._look()
            case Step.TIME_OUT:
                self._fail("launch_timeout", self._timed_out("the agent program gave no sign of life"))
            case _:
                self._mark(step)

    def _mark(self, step: Step) -> None:
        with self._ledger.edit(self._id) as draft:
            assert draft.agent.run
            if step is Step.RELEASE:
                draft.agent.run.closing = True
            elif step is Step.FALL_SILENT:
                draft.move(Trigger.FALL_SILENT, text=f"silent for {draft.config.idle_after}")
            else:
                conversation.stall(draft)

    async def _start(self, tasks: TaskGroup) -> None:
        starting.require_room(self._services)
        try:
            with anyio.move_on_after(self._services.config.launch_timeout.seconds) as limit:
                if await starting.prepare(self._services, self._id, limit):
                    self._attach(tasks, await starting.spawn(self._services, self._id))
                    self._launch_by, self._active_at = limit.deadline, anyio.current_time()
                    self._scheduler.started(self._id)
                return
            self._fail("launch_timeout", self._timed_out("its worktree was not ready"))
        except TransientError as error:
            self._scheduler.defer(self._id, str(error))
        except FleetError as error:
            starting.require_room(self._services)
            self._fail("launch", str(error))

    def _timed_out(self, what: str) -> str:
        return f"{what} within launch_timeout ({self._services.config.launch_timeout})"

    async def _end(self) -> None:
        agent = self._agent
        assert agent.ending
        if not agent.worked and agent.ending.trigger in (Trigger.FAIL, Trigger.STOP):
            await cleanup.dismantle(self._services, self._id, force=True)
        elif is_unsaved(agent):
            await shelf.save(self._services, self._id)
        with self._ledger.edit(self._id) as draft:
            if draft.agent.ending:
                operator.end(draft)
        self._publishing.clear()

    async def _retrying(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except TransientError as error:
            self._publishing.failed()
            with self._ledger.edit(self._id, durable=False) as draft:
                if not draft.agent.trouble:
                    draft.note(f"will try again: {error}")
                draft.agent.trouble = str(error)
                merging.refuse(draft, f"no answer came, so see `fleetctl status` for the outcome: {error}")
            return
        except FleetError as error:
            self._fail("workspace", str(error))
        self._publishing.clear()
        with self._ledger.edit(self._id, durable=False) as draft:
            draft.agent.trouble = None

    async def _look(self) -> None:
        """Whatever goes wrong here, the agent goes on with what it knows."""
        subject = f"look {self._id}"
        try:
            await looking.look(self._services, self._id)
        except FleetError as error:
            self._looking.failed()
            self._services.report(subject, f"there is news that cannot be read yet: {error}")
            with self._ledger.edit(self._id, durable=False) as draft:
                merging.refuse(draft, str(error))
        else:
            self._looking.clear()
            self._services.report(subject, None)

    def _fail(self, reason: str, text: str) -> None:
        with self._ledger.edit(self._id) as draft:
            if draft.agent.state in ENDED:
                draft.agent.settled = True
                draft.note(text)
            else:
                draft.agent.ending = draft.agent.ending or Ending(Trigger.FAIL, reason, text)
