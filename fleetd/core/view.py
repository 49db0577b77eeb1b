"""An agent as the operator sees it, and finds it."""

import re
from collections.abc import Collection, Iterable

from fleetd.config.settings import Config
from fleetd.core import merging
from fleetd.core.agent import PR_NEEDS, Agent
from fleetd.core.draft import what_it_awaits
from fleetd.core.queue import queue_place
from fleetd.protocol.errors import Code, FleetError, nearest
from fleetd.protocol.refs import IssueRef, parse_issue
from fleetd.protocol.types import ENDED, AgentView, Ask, CommentView, PrView

_URGENCY = ("waiting", "failed", "stuck", "idle", "attached", "running", "launching", "queued", "parked")
_ORDER = {state: place for place, state in enumerate((*_URGENCY, "stopped", "done"))}
_MAX_NOW = 200


def by_urgency(agents: Iterable[Agent]) -> list[Agent]:
    return sorted(
        agents, key=lambda a: (_ORDER[a.state], queue_place(a) if a.state == "queued" else (0, a.id))
    )


def view(agent: Agent, config: Config) -> AgentView:
    pr = agent.change.pr
    return AgentView(
        name=agent.name,
        repo=agent.issue.repo,
        issue=agent.issue.number,
        title=agent.issue.title,
        state=agent.state,
        reason=agent.reason,
        phase=_phase(agent),
        now=" ".join(_now(agent, config)[:_MAX_NOW].split()),
        branch=agent.change.branch,
        worktree=None if agent.workspace in ("none", "shelved") else agent.worktree,
        pid=agent.run.pid if agent.run else None,
        cost_usd=round(agent.spent.usd, 6),
        tokens=agent.spent.tokens,
        pr=PrView(pr.number, pr.url, pr.state, pr.ci, pr.draft) if pr else None,
        ask=_ask(agent),
        auto_merge=merging.is_automatic(agent, config),
        held=agent.change.held,
        blocked_by=[blocker.ref for blocker in agent.blockers],
        comments=[CommentView(number, r.author, r.text, r.url) for number, r in agent.change.withheld],
        profile=agent.profile,
        trusted=agent.issue.trusted,
        ports=agent.ports,
        last_words=agent.last_words,
        report=agent.report,
        notes=list(agent.notes),
        created_at=agent.created_at,
        changed_at=agent.changed_at,
        cleaned=agent.cleaned,
        snapshot=agent.snapshot,
        resumes_at=agent.snooze.until if agent.snooze else None,
    )


def _ask(agent: Agent) -> Ask | None:
    if agent.state != "waiting":
        return None
    if agent.requests and agent.reason == "permission":
        return Ask("permission", agent.detail, agent.requests[0].rule)
    if agent.reason == "unvetted":
        return Ask("launch", agent.detail)
    if agent.reason in (*PR_NEEDS, "budget"):
        return Ask("retry", agent.detail)
    blocked = agent.action.blocked if agent.action else None
    return Ask("push" if blocked and blocked.reason == agent.reason else "question", agent.detail)


def _phase(agent: Agent) -> str:
    if agent.state in ENDED:
        return "merged" if agent.change.merged else "ended"
    if agent.workspace != "ready" and not agent.worked:
        return "preparing"
    if agent.resting and (agent.action or agent.change.pr):
        awaits = what_it_awaits(agent)
        return {"publish": "publishing", "merge": "merging", "held": "review"}.get(awaits, awaits)
    return "implementing"


def _now(agent: Agent, config: Config) -> str:
    if agent.ending:
        return "ending its run"
    if agent.reason in ("permission", "approval"):
        return f"wants to {agent.detail}"
    if agent.detail:
        return agent.detail
    if agent.state == "queued":
        return "waiting for a slot"
    if agent.state == "launching":
        return {"made": "running setup", "ready": "starting"}.get(agent.workspace, "making its worktree")
    if not agent.resting:
        return agent.doing or "thinking"
    if agent.run and agent.run.background:
        return "waiting for its background work"
    pr = agent.change.pr
    if agent.trouble:
        return f"will try again: {agent.trouble}"
    awaits = what_it_awaits(agent)
    if awaits == "held":
        return "held: left to a person"
    if awaits == "publish" or not pr:
        return "publishing"
    if pr.queued or pr.state == "merged":
        return "in the merge queue" if pr.queued else "merged"
    if pr.ci == "pending":
        return "waiting for CI" + (" ({} of {} done)".format(*pr.checks) if pr.checks[1] else "")
    if pr.ci == "failing":
        return "CI is failing" + ("; re-running it" if agent.change.reruns else "")
    if agent.change.objections:
        return f"waiting for {', '.join(agent.change.objections)}, who requested changes"
    if merging.is_automatic(agent, config):
        why = agent.change.obstacle
        return f"not merged yet: {why}" if why else "will be merged when it is ready"
    return "approved, and waiting for a merge" if awaits == "merge" else "waiting for review"


def is_for(agent: Agent, ref: IssueRef) -> bool:
    repo, pr = agent.issue.repo.lower(), agent.change.pr
    in_repo = ref.repo.lower() in ("", repo, repo.partition("/")[2])
    return in_repo and (ref.number == agent.issue.number or (pr is not None and ref.number == pr.number))


def find(text: str, agents: Collection[Agent], to_change: bool) -> Agent | None:
    """By name, else by issue or pull request, else by a prefix of the name.

    `web-7` is a prefix of `web-77`, but also the name for another issue: too little to act on.
    """
    name, ref = text.strip().lower(), parse_issue(text)
    boundary = r"(?!\d)" if to_change and name[-1:].isdigit() else ""
    found = (
        [agent for agent in agents if agent.name == name]
        or [agent for agent in agents if ref and is_for(agent, ref)]
        or [agent for agent in agents if name and re.match(re.escape(name) + boundary, agent.name)]
    )
    if len({agent.issue.id for agent in found}) > 1 and found[0].name != name:
        names = ", ".join(sorted(agent.name for agent in found)[:10])
        raise FleetError(f"{text} could be any of {names}; give the whole name", Code.NO_SUCH_AGENT)
    return max(found, key=lambda agent: agent.id, default=None)


def not_found(text: str, agents: Collection[Agent]) -> FleetError:
    hint = f"; {nearest(text[:100], (agent.name for agent in agents))}" if agents else ""
    return FleetError(f"there is no agent {text[:100]!r}{hint}", Code.NO_SUCH_AGENT)
