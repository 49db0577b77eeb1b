"""What the operator's commands do to an agent's record."""

from msgspec.structs import replace

from fleetd.config import templates
from fleetd.config.settings import Profile
from fleetd.core.agent import OPERATOR, PR_NEEDS, Agent, Ending
from fleetd.core.change import Change
from fleetd.core.draft import Draft, template_values
from fleetd.core.lifecycle import Trigger
from fleetd.core.rows import (
    Action,
    Answer,
    Comment,
    Dequeue,
    Merge,
    Message,
    Need,
    OpenPr,
    Push,
    Rerun,
    UpdateBranch,
)
from fleetd.core.signals import Request
from fleetd.protocol.errors import FleetError, nearest
from fleetd.protocol.events import MessageEvent
from fleetd.protocol.types import ENDED

MAX_MESSAGE_CHARS = 500_000


def require_live(agent: Agent) -> None:
    if not agent.live:
        state = "ending" if agent.ending else agent.state
        remedy = (
            f"restart {agent.name}` first"
            if state != "done" and not agent.cleaned
            else f"launch {agent.issue.ref}` for a new agent"
        )
        raise FleetError(f"{agent.name} is {state}.\nRun `fleetctl {remedy}.")


def message(draft: Draft, text: str, interrupt: bool) -> int:
    agent = draft.agent
    require_live(agent)
    if not text.strip():
        raise FleetError("the message is empty")
    if len(text) > MAX_MESSAGE_CHARS:
        raise FleetError(f"the message has {len(text)} characters, and the limit is {MAX_MESSAGE_CHARS}")
    _try_again(agent)
    agent.reminded, agent.nudged = (), False
    if agent.requests and agent.requests[0].kind == "question" and not interrupt:
        request, agent.requests = agent.requests[0], agent.requests[1:]
        return draft.send(Message(text, OPERATOR, answer=Answer(request, agent.runs, True, text)))
    return draft.send(Message(text, OPERATOR, interrupt=interrupt))


def canned(draft: Draft, name: str) -> str:
    texts = templates.canned(draft.config)
    if name not in texts:
        raise FleetError(f"there is no canned message {name[:100]!r}; {nearest(name[:100], texts)}")
    return templates.fill(texts[name], template_values(draft.agent))


def _try_again(agent: Agent) -> None:
    """The operator has stepped in, so the agent gets its rounds afresh."""
    change = agent.change
    change.failures, change.conflicts, change.bot_rounds, change.merge_blocked = 0, 0, 0, None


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
    require_live(agent)
    if agent.state != "waiting" or agent.ending:
        raise FleetError(f"{agent.name} is {agent.state}, with nothing to approve or deny")
    if agent.requests and (request := agent.requests[0]).kind == "permission":
        answer(draft, request, allow, why)
        return request
    action = agent.action
    if agent.requests or not (agent.settled and action and action.blocked):
        if agent.need and not agent.requests and _decide_need(draft, agent.need, allow):
            return None
        raise FleetError(
            f"{agent.name} has nothing to approve or deny.\n"
            f"Answer it with `fleetctl message {agent.name} TEXT`."
        )
    draft.note(f"{'approved' if allow else 'denied'}: {action.blocked.text}")
    if allow:
        draft.update(replace(action, blocked=None))
    elif isinstance(action, Comment):
        draft.drop(action)
    else:
        drop_publishing(draft)
        draft.drop_all(Comment)  # they speak of commits that nobody will see
        if why:
            what = action.blocked.text if action.blocked.reason == "approval" else "publish your commits"
            draft.send(Message(draft.render("denied", what=what, why=why), OPERATOR))
        else:
            kind = "push" if isinstance(action, Push) else "pull request"
            agent.need = Need("unpublished", f"its {kind} was denied")
    return None


def _decide_need(draft: Draft, need: Need, allow: bool) -> bool:
    agent, change = draft.agent, draft.agent.change
    if need.reason == "unvetted" and not allow:
        stop(draft, "operator", "the issue's text was not approved")
    elif need.reason == "unvetted":
        agent.need, agent.vetted = None, agent.wording
    elif need.reason == "budget" and not allow:
        stop(draft, "operator", "it was given no more budget")
    elif need.reason == "budget":
        budget = draft.config.profiles.get(agent.profile, Profile()).budget_usd
        if budget and agent.spent.usd - agent.forgiven >= budget:
            agent.forgiven = agent.spent.usd
        else:
            agent.exempt_at = draft.now
        agent.need = None
    elif need.reason in PR_NEEDS and allow:
        _try_again(agent)
        agent.need, change.failed_at, change.conflict_at, change.stale = None, None, None, True
    else:
        return False
    draft.note(f"{'approved' if allow else 'denied'}: {need.text}")
    return True


def hold(draft: Draft, release: bool) -> None:
    agent, change = draft.agent, draft.agent.change
    require_live(agent)
    if not change.open:
        raise FleetError(f"{agent.name} has no open pull request to hold")
    if change.held == release:
        draft.note("released" if release else "held: its pull request is left to a person")
    change.held, change.stale = not release, True
    if not release:
        give_up_merging(draft)
        if agent.need and agent.need.reason in PR_NEEDS:
            agent.need = None


def give_up_merging(draft: Draft) -> None:
    change = draft.agent.change
    if any(isinstance(row, Rerun) for row in draft.agent.outbox):
        change.reruns = ()
    change.updating = False
    draft.drop_all(Merge | UpdateBranch | Rerun)
    if change.merge_asked:
        change.merge_asked, change.merge_refused = False, "it was called off"
    if change.enqueued and change.open:
        draft.enqueue(Dequeue())
    change.enqueued = False


def bump(draft: Draft, first_rank: int) -> None:
    if draft.agent.state != "queued":
        raise FleetError(f"{draft.agent.name} is {draft.agent.state}, not queued")
    draft.agent.rank = min(first_rank, 0) - 1
    draft.note("moved to the front of the queue")


def apply_rule(draft: Draft, rule: str) -> bool:
    """Approve the requests that a rule covers. An outsider's issue can make any command do anything."""
    agent = draft.agent
    covered = [r for r in agent.requests if r.kind == "permission" and r.rule == rule and agent.issue.trusted]
    for request in covered:
        answer(draft, request, allow=True)
    return bool(covered)


def drop_publishing(draft: Draft) -> None:
    """The next rest decides afresh what to push and whether to open a pull request."""
    draft.drop_all(Push | OpenPr | Merge | UpdateBranch)


def stop(draft: Draft, reason: str, text: str) -> None:
    agent = draft.agent
    if agent.live:
        agent.ending = None if agent.state in ENDED else Ending(Trigger.STOP, reason, text)


def restart(draft: Draft, fresh: bool) -> None:
    agent = draft.agent
    if agent.cleaned or agent.removal or agent.state == "done":
        state = "cleaned up" if agent.cleaned or agent.removal else "done"
        raise FleetError(
            f"{agent.name} is {state}.\nRun `fleetctl launch {agent.issue.ref}` for a new agent."
        )
    agent.ending = Ending(Trigger.RESTART, "fresh" if fresh else None)


def end(draft: Draft) -> None:
    """Carry out the stored intent, now that no process is left."""
    agent, ending = draft.agent, draft.agent.ending
    assert ending and not agent.run
    agent.ending, agent.need, agent.requests, agent.grants = None, None, (), ()
    agent.nudged, agent.reminded, agent.snooze, agent.crashes, agent.cooloffs = False, (), None, 0, 0
    draft.drop(*(message for message in agent.messages if message.resume))
    draft.drop(*(m for m in agent.messages if m.answer and m.answer.request.kind == "permission"))
    if ending.trigger != Trigger.RESTART:
        give_up_merging(draft)
        draft.move(ending.trigger, ending.reason, ending.text)
        return
    drop_publishing(draft)
    _try_again(agent)
    if ending.reason == "fresh":
        agent.session = None
    if agent.session:
        draft.tell("restarted")
    if (pr := agent.change.pr) and pr.state != "open":
        draft.drop_all(Action)
        draft.tell("superseded", pr=pr.number, state=pr.state)
        agent.change = Change(
            key=agent.uuid(f"after {pr.id}"),
            branch=agent.branch,
            base=agent.change.base,
            replaces=(*agent.change.replaces, pr.id),
            seen=agent.change.seen,
            auto_merge=agent.change.auto_merge,
        )
    agent.settled = False
    draft.move(Trigger.RESTART, "slot")
