"""What the operator's commands do to an agent's record."""

from msgspec.structs import replace

from fleetd.core.agent import OPERATOR, Agent, Answer, Change, Comment, Ending, Message, Need, Push
from fleetd.core.draft import Draft
from fleetd.core.lifecycle import Trigger
from fleetd.core.signals import Request
from fleetd.protocol.errors import FleetError
from fleetd.protocol.events import MessageEvent
from fleetd.protocol.types import ENDED

MAX_MESSAGE_CHARS = 500_000


def is_live(agent: Agent) -> bool:
    return agent.ending.trigger == Trigger.RESTART if agent.ending else agent.state not in ENDED


def _require_live(agent: Agent) -> None:
    if not is_live(agent):
        state = "ending" if agent.ending else agent.state
        can_restart = state in ("failed", "stopped") and not agent.cleaned
        remedy = f"\nRun `fleetctl restart {agent.name}` first." if can_restart else ""
        raise FleetError(f"{agent.name} is {state}, so it takes no message or answer.{remedy}")


def message(draft: Draft, text: str, interrupt: bool) -> int:
    agent = draft.agent
    _require_live(agent)
    if not text.strip():
        raise FleetError("the message is empty")
    if len(text) > MAX_MESSAGE_CHARS:
        raise FleetError(f"the message has {len(text)} characters, and the limit is {MAX_MESSAGE_CHARS}")
    agent.reminded, agent.nudged = (), False
    if agent.requests and agent.requests[0].kind == "question" and not interrupt:
        request, agent.requests = agent.requests[0], agent.requests[1:]
        return draft.send(Message(text, OPERATOR, answer=Answer(request, agent.runs, True, text)))
    return draft.send(Message(text, OPERATOR, interrupt=interrupt))


def answer(draft: Draft, request: Request, allow: bool, why: str = "") -> None:
    agent = draft.agent
    agent.requests = tuple(other for other in agent.requests if other.id != request.id)
    text = draft.render("approved" if allow else "denied", what=request.text, why=why)
    verdict = Message(text, OPERATOR, answer=Answer(request, agent.runs, allow, why))
    id = draft.enqueue(verdict)
    agent.settled = False
    draft.note(f"{'approved' if allow else 'denied'}: {request.text}")
    if not agent.run:
        draft.events.append(MessageEvent(id, "queued", OPERATOR, text))


def decide(draft: Draft, allow: bool, why: str = "") -> Request | None:
    """Approve or deny whatever waits. Returns the request, if it was a tool call."""
    agent = draft.agent
    _require_live(agent)
    if agent.requests and (request := agent.requests[0]).kind == "permission":
        answer(draft, request, allow, why)
        return request
    action = agent.action
    if agent.state != "waiting" or agent.requests or not action or not action.blocked:
        hint = f"\nAnswer it with `fleetctl message {agent.name} TEXT`." if agent.state == "waiting" else ""
        raise FleetError(
            f"{agent.name} is {agent.state}, with no tool call or push to approve or deny.{hint}"
        )
    draft.note(f"{'approved' if allow else 'denied'}: {action.blocked.text}")
    if allow:
        draft.update(replace(action, blocked=None))
    elif isinstance(action, Comment):
        draft.drop(action)
    else:
        drop_publishing(draft)
        if why:
            what = action.blocked.text if action.blocked.reason == "approval" else "publish your commits"
            draft.send(Message(draft.render("denied", what=what, why=why), OPERATOR))
        else:
            kind = "push" if isinstance(action, Push) else "pull request"
            agent.need = Need("unpublished", f"its {kind} was denied")
    return None


def apply_rule(draft: Draft, rule: str) -> bool:
    """Approve the requests that a rule covers. An outsider's issue can make any command do anything."""
    agent = draft.agent
    covered = [r for r in agent.requests if r.kind == "permission" and r.rule == rule and agent.issue.trusted]
    for request in covered:
        answer(draft, request, allow=True)
    return bool(covered)


def drop_publishing(draft: Draft) -> None:
    """The next rest decides afresh what to push and whether to open a pull request."""
    draft.drop(*(row for row in draft.agent.outbox if not isinstance(row, Message | Comment)))


def stop(draft: Draft, reason: str, text: str) -> None:
    agent = draft.agent
    if is_live(agent):
        agent.ending = None if agent.state in ENDED else Ending(Trigger.STOP, reason, text)


def restart(draft: Draft, fresh: bool) -> None:
    agent = draft.agent
    if agent.cleaned or agent.removal or agent.state == "done":
        ref = f"{agent.issue.repo}#{agent.issue.number}"
        state = "cleaned up" if agent.cleaned or agent.removal else "done"
        raise FleetError(f"{agent.name} is {state}.\nRun `fleetctl launch {ref}` for a new agent.")
    agent.ending = Ending(Trigger.RESTART, "fresh" if fresh else None)


def end(draft: Draft) -> None:
    """Carry out the stored intent, now that no process is left."""
    agent, ending = draft.agent, draft.agent.ending
    assert ending and not agent.run
    agent.ending, agent.need, agent.requests, agent.grants = None, None, (), ()
    agent.nudged, agent.reminded = False, ()
    draft.drop(*(m for m in agent.messages if m.answer and m.answer.request.kind == "permission"))
    if ending.trigger != Trigger.RESTART:
        draft.move(ending.trigger, ending.reason, ending.text)
        return
    drop_publishing(draft)
    if ending.reason == "fresh":
        agent.session = None
    if agent.session:
        draft.tell("restarted")
    if (pr := agent.change.pr) and pr.state != "open":
        draft.drop(*(row for row in agent.outbox if isinstance(row, Comment)))
        draft.tell("superseded", pr=pr.number, state=pr.state)
        agent.change = Change(
            key=agent.uuid(f"after {pr.id}"),
            branch=agent.branch,
            base=agent.change.base,
            replaces=(*agent.change.replaces, pr.id),
        )
    agent.settled = False
    draft.move(Trigger.RESTART, "slot")
