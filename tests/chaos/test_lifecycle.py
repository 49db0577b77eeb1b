"""Properties of the lifecycle table, and of the rules that make its moves."""

from contextlib import contextmanager, suppress
from math import inf
from typing import get_args
from uuid import UUID

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fleetd.config.settings import Config
from fleetd.core import conversation, operator, recovery, rest, restraint, signals
from fleetd.core.agent import DAEMON, Agent, Ending, Issue, Run
from fleetd.core.change import Change, Pr
from fleetd.core.draft import Draft
from fleetd.core.fleet import Fleet
from fleetd.core.lifecycle import TABLE, IllegalMove, Trigger, after
from fleetd.core.rows import Message, OpenPr
from fleetd.core.steps import Moment, Step, next_step
from fleetd.core.work import Handover, Risks, Work
from fleetd.protocol.errors import FleetError
from fleetd.protocol.types import ENDED, State

STATES = set(get_args(State)) - {"attached"}  # no move leads there
CONFIG = Config()


def reachable(start):
    found = {start}
    for _ in STATES:
        found |= {target for sources, target in TABLE.values() if found & set(sources)}
    return found


def test_every_state_is_reached_and_only_done_is_final():
    assert set(TABLE) == set(Trigger)
    assert {state: reachable(state) for state in STATES} == dict.fromkeys(STATES, STATES) | {"done": {"done"}}


@given(st.sampled_from(sorted(STATES)), st.sampled_from(Trigger))
def test_a_move_is_made_or_refused(state, trigger):
    try:
        target = after(state, trigger)
    except IllegalMove:
        assert state in ENDED or trigger not in (Trigger.STOP, Trigger.FAIL, Trigger.RESTART)
    else:
        assert state not in ENDED or trigger in (Trigger.RESTART, Trigger.FINISH)
        assert target != "launching" or state == "queued", "only the queue hands out a slot"


class Life:
    """One agent, with the owner, the scheduler and the ledger cut down to their edits."""

    def __init__(self):
        key = str(UUID(int=1))
        issue = Issue(id="I", repo="a/b", repo_url="", number=1, title="", can_push=True, trusted=True)
        change = Change(key=key, branch="b", base="main")
        places = {"branch": "b", "root": "/r", "worktree": "/r/w"}
        self.agent = Agent(
            id=1, key=key, name="b-1", issue=issue, profile="claude", driver="claude", change=change, **places
        )
        self.fleet, self.now, self.exited = Fleet(), 0.0, False

    @contextmanager
    def edit(self):
        draft = Draft(self.agent, CONFIG, self.now, self.fleet)
        with suppress(FleetError):
            yield draft
            draft.align()
            self.agent, self.fleet = draft.agent, draft.fleet

    def due(self):
        return next_step(self.agent, CONFIG, Moment(exited=self.exited, paused=self.fleet.paused))

    def command(self, function, *args):
        with self.edit() as draft:
            function(draft, *args)

    def hear(self, *heard):
        if self.agent.run:
            self.command(conversation.hear, heard, ())

    def read_messages(self):
        if (run := self.agent.run) and not run.closing:
            for message in self.agent.messages:
                self.command(conversation.mark_sent, message.id, run.number)
            self.hear(signals.TurnStarted("s"))
            self.hear(*(signals.Receipt(self.agent.receipt_id(m)) for m in self.agent.messages))

    def exit(self):
        self.exited = bool(self.agent.run)

    def schedule(self, seconds):
        self.now += seconds
        room = {"day_began": 0, "spent_today": 0, "free_disk": inf, "free_memory": inf}
        now = restraint.Conditions(fleet=self.fleet, config=CONFIG, now=self.now, **room)
        if restraint.needs_look(agent := self.agent, now):
            self.command(restraint.restrain, now, bool(restraint.probes([agent], now)))
        probing = restraint.may_probe([agent := self.agent], now)
        if agent.state == "queued" and not agent.ending and not restraint.hindrance(agent, now, probing):
            self.command(Draft.move, Trigger.ADMIT)

    def step(self, work):
        if due := self.due():
            self.command(self._take, due[1], work)

    def _take(self, draft, step, work):
        agent = draft.agent
        match step:
            case Step.START:
                if not agent.session and not any(message.prompt for message in agent.messages):
                    draft.send(Message("prompt", DAEMON, prompt=True))
                agent.runs, agent.workspace = agent.runs + 1, "ready"
                probe = bool(draft.fleet.account(agent.profile).hold)
                agent.run = Run(number=agent.runs, session="s", pid=1, probe=probe)
            case Step.REAP:
                conversation.run_ended(draft, "gone", by_itself=False)
                self.exited = False
            case Step.END:
                operator.end(draft)
            case Step.TIME_OUT:
                agent.ending = Ending(Trigger.FAIL, "launch_timeout")
            case Step.SETTLE:
                rest.settle(draft, work, Risks())
            case Step.PUBLISH:
                if isinstance(agent.action, OpenPr):
                    agent.change.pr = Pr("P", 2, "", "open", False, work.tip)
                draft.drop(agent.action)
            case Step.LOOK:
                agent.change.stale = False
            case Step.SNAPSHOT:
                agent.saved_turns = agent.turns
            case Step.RELEASE:
                agent.run.closing = True
            case Step.FALL_SILENT:
                draft.move(Trigger.FALL_SILENT)
            case Step.STALL:
                conversation.stall(draft)
            case _:
                pytest.fail(f"nothing asked for {step}")

    def awaits_something(self):
        agent = self.agent
        if agent.state == "parked":
            return agent.snooze or (agent.change.pr and not agent.messages) or self.fleet.paused
        return agent.state in ("queued", "waiting") and not agent.run


FILE = Handover("text", "stamp")
WORKS = [
    Work(tip="a", commits=0),
    Work(tip="a", commits=0, report=FILE),
    Work(tip="b", commits=1),
    Work(tip="b", commits=1, pr=FILE, reply=FILE),
    Work(tip="b", commits=1, unfinished="changes"),
]
SIGNALS = [
    signals.TurnStarted("s"),
    signals.Said("words"),
    signals.ToolStarted("t", "ls"),
    signals.ToolEnded("t", ""),
    signals.Asked(signals.Request("p", "permission", "rm", "rule", "t")),
    signals.Asked(signals.Request("q", "question", "why?", tool_id="t")),
    signals.Withdrawn("p"),
    signals.SessionLost(),
    *(signals.Engaged(busy) for busy in (True, False)),
    *(signals.Background(tasks) for tasks in (0, 1)),
    signals.TurnEnded("", interrupted=True),
    *(signals.TurnEnded("", "error", cause=cause) for cause in (None, *get_args(signals.Cause))),
]
COMMANDS = [
    (operator.stop, "operator", ""),
    *((operator.message, "text", flag) for flag in (True, False)),
    *(
        (command, flag)
        for command in (operator.restart, operator.decide, operator.hold, recovery.set_paused)
        for flag in (True, False)
    ),
]
happenings = st.one_of(
    st.sampled_from(COMMANDS).map(lambda command: (Life.command, *command)),
    st.sampled_from(SIGNALS).map(lambda signal: (Life.hear, signal)),
    st.sampled_from(WORKS).map(lambda work: (Life.step, work)),
    st.sampled_from(WORKS).map(lambda work: (Life.step, work)),
    st.sampled_from([0, 1000]).map(lambda seconds: (Life.schedule, seconds)),
    st.sampled_from(
        [(Life.read_messages,), (Life.hear, signals.Said("ok"), signals.TurnEnded("ok")), (Life.exit,)]
    ),
)
# Without this, few sequences would get as far as a turn.
TO_WORK = [(Life.schedule, 0), (Life.step, WORKS[0]), (Life.read_messages,)]


@settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.integers(0, len(TO_WORK)), st.lists(happenings, min_size=15, max_size=60))
def test_no_sequence_makes_an_illegal_move_or_strands_an_agent(head_start, sequence):
    life = Life()
    for happen, *args in (*TO_WORK[:head_start], *sequence):
        happen(life, *args)
        agent = life.agent
        assert not (agent.state in ENDED and agent.run)
        assert life.due() or not agent.live or life.awaits_something(), agent
