"""What an agent's output, and the end of its run, do to its record."""

from collections.abc import Container, Iterable

from msgspec.structs import astuple, replace

from fleetd.core import recovery, signals
from fleetd.core.agent import DAEMON, Agent, Run
from fleetd.core.draft import Draft
from fleetd.core.excerpt import clip
from fleetd.core.lifecycle import Trigger
from fleetd.core.operator import answer
from fleetd.core.rows import Message, Need
from fleetd.core.signals import Request, Signal, Usage
from fleetd.protocol.events import MessageEvent, OutputEvent, TurnEvent
from fleetd.protocol.types import Tokens

# The run's own output file keeps the whole of anything longer.
MAX_WORDS = 64_000
MAX_TOOL_TEXT = 4_000


def hear(draft: Draft, heard: Iterable[Signal], rules: Container[str]) -> bool:
    """Apply a run's signals. `rules` are approved for good. Returns whether the agent made progress."""
    agent, run = draft.agent, draft.agent.run
    assert run
    worked = turned = False
    for signal in heard:
        match signal:
            case signals.Said(text):
                draft.events.append(OutputEvent("text", clip(text, MAX_WORDS)))
                agent.doing, worked = text[:200], True
            case signals.ToolStarted(id, text):
                draft.events.append(OutputEvent("tool", clip(text, MAX_TOOL_TEXT)))
                run.tools += (id,)
                agent.doing, worked = text[:200], True
            case signals.ToolEnded():
                _tool_ended(draft, run, signal)
                turned = True
            case signals.Thought():
                worked = True
            case signals.Unparsed(text):
                draft.events.append(OutputEvent("raw", clip(text, MAX_TOOL_TEXT)))
            case signals.Notice(text):
                draft.note(clip(text, MAX_TOOL_TEXT))
            case Usage():
                _count(agent, signal)
            case signals.Limits():
                recovery.see_limits(draft, signal)
            case signals.Receipt(id):
                _delivered(draft, [m for m in agent.messages if agent.receipt_id(m) == id])
                agent.session, run.heard = run.session, True
            case signals.SessionLost():
                draft.note("its conversation is gone, so a new one starts in the same worktree")
                agent.session, run.closing = None, True
            case _ if run.closing:
                pass  # being ended cancels its requests and its turn; neither is news
            case _:
                turned |= _follow_turn(draft, run, signal, rules)
    if worked:
        run.heard = run.worked = agent.worked = True
        recovery.see_progress(draft)
        agent.nudged = False
        if agent.need and agent.need.reason == "stuck":
            agent.need = None
    if (worked or (turned and not agent.nudged)) and agent.state in ("idle", "stuck"):
        draft.move(Trigger.GO_ON)
    return worked or turned


def _follow_turn(draft: Draft, run: Run, signal: Signal, rules: Container[str]) -> bool:
    agent = draft.agent
    match signal:
        case signals.TurnStarted(session, billing):
            agent.turns, run.billing = agent.turns + 1, "api" if run.billing == "api" else billing
            recovery.see_billing(draft, run.billing)
            run.session = session or run.session
            run.in_turn = run.heard = True
            agent.settled, agent.doing = False, ""
            if not agent.nudged:
                agent.need = None
        case signals.TurnEnded():
            _turn_ended(draft, run, signal)
        case signals.Engaged(busy):
            run.engaged = busy
            if not run.busy:
                run.tools = ()
        case signals.Background(tasks):
            run.background, run.had_background = tasks, run.had_background or tasks > 0
        case signals.Asked(request):
            _asked(draft, request, rules)
        case signals.Withdrawn(id):
            agent.requests = tuple(request for request in agent.requests if request.id != id)
    return not isinstance(signal, signals.Engaged)


def _tool_ended(draft: Draft, run: Run, signal: signals.ToolEnded) -> None:
    draft.events.append(OutputEvent("error" if signal.failed else "result", clip(signal.text, MAX_TOOL_TEXT)))
    run.tools = tuple(id for id in run.tools if id != signal.id)
    if draft.agent.outbox and not run.closing:
        # The result of the tool that asked a question is the receipt for the answer.
        answers = [m for m in draft.agent.messages if m.answer and m.sent_to == run.number]
        _delivered(draft, [m for m in answers if m.answer and m.answer.request.tool_id == signal.id])


def _turn_ended(draft: Draft, run: Run, turn: signals.TurnEnded) -> None:
    agent = draft.agent
    run.in_turn, run.heard, agent.doing = False, True, ""
    if not run.background:
        run.tools = ()
    words = clip(turn.text, MAX_WORDS)
    error = None if turn.error is None else clip(turn.error, MAX_TOOL_TEXT)
    draft.events.append(TurnEvent(words, round(agent.spent.usd, 6), error, turn.interrupted))
    if error is not None:
        recovery.turn_failed(draft, error, turn.cause, turn.resets_at)
    elif not turn.interrupted:
        agent.last_words, agent.nudged, agent.grants = words, False, ()
        agent.crashes = 0


def _asked(draft: Draft, request: Request, rules: Container[str]) -> None:
    agent = draft.agent
    agent.requests += (request,)
    if request.kind == "permission" and (request.rule in agent.grants or request.rule in rules):
        agent.grants = tuple(rule for rule in agent.grants if rule != request.rule)
        answer(draft, request, allow=True)


def _delivered(draft: Draft, messages: list[Message]) -> None:
    draft.drop(*messages)
    draft.events.extend(MessageEvent(message.id, "delivered", message.sender) for message in messages)


def _count(agent: Agent, reading: Usage) -> None:
    """Add what the totals rose by. They fall when a killed run took its last spend with it."""
    before, after, spent = (astuple(usage.tokens) for usage in (agent.reading, reading, agent.spent))
    if sum(after) >= sum(before):
        tokens = Tokens(*(s + max(0, a - b) for b, a, s in zip(before, after, spent, strict=True)))
        agent.spent = Usage(agent.spent.usd + max(0.0, reading.usd - agent.reading.usd), tokens)
    agent.reading = reading


def mark_sent(draft: Draft, id: int, run: int) -> None:
    for message in draft.agent.messages:
        if message.id != id:
            continue
        reply = message.answer
        if reply and reply.run == run and reply.request.kind == "permission":
            draft.drop(message)  # saying it again after a crash could have the command run twice
            continue
        if reply and reply.allow and reply.request.kind == "permission":
            draft.agent.grants += (reply.request.rule,)
        draft.update(replace(message, sent_to=run))
        draft.events.append(MessageEvent(id, "sent", message.sender))


def stall(draft: Draft) -> None:
    """The agent has been silent for `stuck_after`: nudge it, or give up if that was tried."""
    agent = draft.agent
    if agent.nudged:
        draft.drop(*(m for m in agent.messages if m.sender == DAEMON and m.sent_to and not m.prompt))
        agent.need = Need("stuck", f"silent for {draft.config.stuck_after}, also after a nudge")
        return
    if agent.state != "stuck":
        draft.move(Trigger.STALL, text=f"silent for {draft.config.stuck_after}")
    agent.nudged = True
    draft.tell("nudge", interrupt=True)


def run_ended(draft: Draft, last_words: str, by_itself: bool) -> None:
    """The run's processes are gone, and all its output is read."""
    agent, run = draft.agent, draft.agent.run
    assert run
    agent.run, agent.doing = None, ""
    unanswered = any(message.sent_to == run.number for message in agent.messages)
    cut_short = agent.state == "launching" or run.busy or unanswered
    if cut_short and run.pid and not (run.closing or agent.ending or agent.state == "waiting"):
        recovery.crashed(draft, last_words, at_once=by_itself and not run.worked and not agent.crashes)
