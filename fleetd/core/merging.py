"""When a pull request may be merged, or brought up to date."""

from collections.abc import Iterable

from fleetd.config.settings import Config
from fleetd.core import checks, news, operator, remarks
from fleetd.core.agent import PR_NEEDS, Agent
from fleetd.core.draft import Draft
from fleetd.core.news import is_young
from fleetd.core.rows import Merge, Need, UpdateBranch
from fleetd.core.snapshot import Snapshot
from fleetd.protocol.errors import FleetError

NO_CHECKS = "set require_checks = false if the repository has no CI: no check has registered"
RETARGETED = "its base was changed on GitHub, so it is left for a person to merge"
BOT_LOOP = "a bot keeps commenting; forward or dismiss what was withheld"

# UNSTABLE is also what a superseded failure leaves behind. The checks themselves are judged apart.
_MERGEABLE = ("CLEAN", "HAS_HOOKS", "UNSTABLE")
_GATES = {
    "BEHIND": "its branch must be brought up to date",
    "DIRTY": "it conflicts with its base",
    "BLOCKED": "a rule of the repository is not met, such as a required check that never ran",
}


def is_automatic(agent: Agent, config: Config) -> bool:
    chosen = agent.change.auto_merge
    return agent.issue.trusted and (config.repo(agent.issue.repo).auto_merge if chosen is None else chosen)


def is_wanted(agent: Agent, config: Config) -> bool:
    return agent.change.merge_asked or is_automatic(agent, config)


def not_ready(agent: Agent) -> str | None:
    """Why the agent itself is in no state to take news of its pull request, or to have it merged."""
    change = agent.change
    if not change.open:
        return "it has no open pull request"
    if not agent.live:
        return f"it is {agent.state}"
    if change.held:
        return f"it is held; run `fleetctl hold {agent.name} --release`"
    if agent.state in ("queued", "launching") or not (agent.resting and agent.settled) or agent.requests:
        return "the agent is not at rest"
    if agent.need and agent.need.reason not in PR_NEEDS:
        return f"the agent waits for you: {agent.need.text}"
    if any(not isinstance(row, Merge) for row in agent.outbox):
        return "its work is still being published"
    return None


def objection(draft: Draft, snapshot: Snapshot) -> str | None:
    """Why the commit in this snapshot must not be merged. None is the only way to a merge."""
    agent, pr = draft.agent, snapshot.pr
    if why := not_ready(agent):
        return why
    if snapshot.issue_closed or agent.issue.closed:
        return "its issue is closed"
    if pr.state != "open" or pr.head != agent.change.pushed:
        return "GitHub shows another commit than the agent's"
    if pr.base not in (None, agent.change.base):
        return RETARGETED
    if pr.draft:
        return "it is a draft"
    if why := _checks_objection(draft, snapshot):
        return why
    if snapshot.objections or pr.decision == "CHANGES_REQUESTED":
        return f"changes are requested by {', '.join(snapshot.objections) or 'a reviewer'}"
    if remarks.would_wake(draft, snapshot.remarks):
        return "it has comments that the agent has not seen"
    if agent.change.bot_rounds >= remarks.MAX_BOT_ROUNDS and any(r.trusted for _, r in agent.change.withheld):
        return BOT_LOOP
    if pr.decision == "REVIEW_REQUIRED":
        return "it needs a review"
    # A queue's own rule can show as BLOCKED, and the queue enforces the others itself.
    queueable = snapshot.has_queue and pr.gate in ("BLOCKED", "BEHIND")
    if pr.gate not in _MERGEABLE and not queueable:
        return _GATES.get(pr.gate, "GitHub has not yet worked out whether it can be merged")
    return None


def _checks_objection(draft: Draft, snapshot: Snapshot) -> str | None:
    if snapshot.checks is None:
        return "its checks cannot be read"
    if snapshot.pr.ci in ("failing", "pending"):
        return f"CI is {snapshot.pr.ci}"
    if is_young(draft):
        return f"its commit is newer than ci_grace ({draft.settings.ci_grace}), so more checks may register"
    if not snapshot.checks:
        return NO_CHECKS if draft.settings.require_checks else None
    return None if checks.is_green(draft, snapshot.checks) else "a workflow is still running"


def consider(draft: Draft, snapshot: Snapshot) -> None:
    """Put the merge in the outbox if it is wanted and nothing objects."""
    agent, change = draft.agent, draft.agent.change
    if change.enqueued and not snapshot.pr.queued and change.open and not isinstance(agent.action, Merge):
        change.enqueued = False
        change.merge_blocked = f"it left the merge queue: {snapshot.ejection or 'no reason was given'}"
    if change.enqueued and snapshot.pr.queued and (snapshot.objections or not agent.resting):
        operator.give_up_merging(draft)
    if snapshot.pr.gate in ("BEHIND", "DIRTY") and not snapshot.has_queue:
        change.merge_blocked = None  # another was merged first, which is mended like any stale branch
    change.obstacle = None
    if change.merge_blocked and not not_ready(agent):
        agent.need = agent.need or Need("merge_blocked", change.merge_blocked)
    if not is_wanted(agent, draft.config) or snapshot.pr.queued or isinstance(agent.action, Merge):
        change.merge_asked &= not snapshot.pr.queued
        return
    if not (why := change.merge_blocked or objection(draft, snapshot)):
        draft.enqueue(Merge(snapshot.pr.head))
        return
    refuse(draft, why)
    if not_ready(agent):
        return
    change.obstacle = why
    if why in (NO_CHECKS, RETARGETED, BOT_LOOP, _GATES["BLOCKED"]) and is_automatic(agent, draft.config):
        agent.need = agent.need or Need("merge_blocked", why)
    if snapshot.pr.gate == "UNKNOWN" or snapshot.checks is None or why == "a workflow is still running":
        change.pr_pulse = None  # its end may not show in the fingerprint


def last_look(draft: Draft, snapshot: Snapshot, merge: Merge) -> str | None:
    """The method to merge with, if this merge is still to be made."""
    agent, change = draft.agent, draft.agent.change
    news.see_pr(draft, snapshot.pr)
    if snapshot.pr.queued and change.enqueued:
        change.merge_asked = False  # an earlier try got through
        return None
    if merge not in agent.outbox or not is_wanted(agent, draft.config):
        return None
    if why := objection(draft, snapshot) or (snapshot.pr.head != merge.head and "it has a new commit"):
        refuse(draft, why)
        change.pr_pulse = None
        return None
    # Stored before the call, so that a stop or a hold at any moment takes it out again.
    change.enqueued = snapshot.has_queue
    return draft.settings.merge_method or next(iter(snapshot.methods), "merge")


def refused(draft: Draft, merge: Merge, why: str) -> None:
    """GitHub's own no. It is not tried again for this commit unless the operator says so."""
    change = draft.agent.change
    change.enqueued, change.pr_pulse = False, None
    if change.pr and change.pr.head == merge.head:
        change.merge_blocked = why
    draft.note(f"could not merge: {why}")
    refuse(draft, why)


def refuse(draft: Draft, why: str) -> None:
    change = draft.agent.change
    if change.merge_asked:
        change.merge_asked, change.merge_refused = False, why


def ask(draft: Draft, auto: bool | None) -> None:
    """`agent.merge`: now if `auto` is None, else whether to when it is ready."""
    agent, change = draft.agent, draft.agent.change
    if auto is None and (why := not_ready(agent)):
        raise FleetError(f"{agent.name} cannot be merged: {why}")
    if auto is None and draft.fleet.paused:
        raise FleetError("the fleet is paused, so nothing is merged.\nRun `fleetctl resume` first.")
    operator.require_live(agent)
    if auto and not agent.issue.trusted:
        raise FleetError(
            f"{agent.name} works on an outsider's issue, so it is merged only by `fleetctl merge`"
        )
    change.merge_blocked, change.merge_refused, change.stale = None, None, True
    if auto is None:
        change.merge_asked = True
        return
    change.auto_merge = auto
    if not auto:
        operator.give_up_merging(draft)


def next_to_update(agents: Iterable[Agent]) -> set[int]:
    """One per base at a time: each merge puts the others behind again, and each update costs a CI run."""
    first: dict[tuple[str, str], Agent] = {}
    for agent in agents:
        change, pr = agent.change, agent.change.pr
        if not pr or pr.state != "open" or not agent.live or change.held:
            continue
        fit = (
            pr.ci in ("passing", "none")
            and pr.decision in (None, "APPROVED")
            and not (pr.draft or change.objections)
        )
        if change.updating or (
            pr.gate == "BEHIND" and fit and not pr.queued and not agent.need and not not_ready(agent)
        ):
            key = (agent.issue.repo, change.base)
            first[key] = min(first.get(key, agent), agent, key=lambda a: (not a.change.updating, a.id))
    return {agent.id for agent in first.values() if not agent.change.updating}


def update(draft: Draft, snapshot: Snapshot, its_turn: bool) -> None:
    change, pr = draft.agent.change, snapshot.pr
    if change.updating and pr.ci != "pending" and not is_young(draft) and not draft.agent.action:
        change.updating = False
    if its_turn and pr.gate == "BEHIND" and not (snapshot.has_queue or draft.agent.outbox):
        change.updating = True
        draft.enqueue(UpdateBranch(pr.head))
