"""What the details of a pull request mean: wake the agent, ask the operator, merge, or wait."""

from fleetd.core import checks, merging, news, remarks
from fleetd.core.agent import DAEMON, PR_NEEDS
from fleetd.core.change import Pr
from fleetd.core.draft import Draft
from fleetd.core.rows import Message, Need
from fleetd.core.snapshot import Snapshot

MAX_CONFLICT_ROUNDS = 3


def observe(draft: Draft, snapshot: Snapshot) -> None:
    news.see_pr(draft, snapshot.pr)
    change = draft.agent.change
    change.objections = tuple(snapshot.objections)
    if snapshot.pr.gate == "UNKNOWN" and change.pr and change.pr.gate in ("DIRTY", "BEHIND"):
        change.pr_pulse = None  # the base has moved again since the poller saw that
    if snapshot.issue_closed and snapshot.pr.state == "open" and not draft.agent.issue.closed:
        draft.agent.change.pr_pulse = None  # the poller, which looks twice, ends the agent


def is_actionable(draft: Draft, snapshot: Snapshot) -> bool:
    """News waits for the agent to rest, since its turn may be about to make that news moot."""
    agent = draft.agent
    return not (merging.not_ready(agent) or agent.action) and snapshot.pr.head == agent.change.pushed


def has_conflict(draft: Draft, snapshot: Snapshot) -> bool:
    change = draft.agent.change
    return (
        snapshot.pr.gate == "DIRTY"
        and change.conflict_at != snapshot.pr.head
        and change.conflicts < MAX_CONFLICT_ROUNDS
    )


def will_wake(draft: Draft, snapshot: Snapshot) -> bool:
    return (
        bool(checks.to_report(draft, snapshot))
        or has_conflict(draft, snapshot)
        or remarks.would_wake(draft, snapshot.remarks)
    )


def digest(draft: Draft, snapshot: Snapshot, evidence: str, may_update: bool) -> None:
    """`evidence` describes the failures of `checks.to_report`."""
    agent = draft.agent
    observe(draft, snapshot)
    agent.change.missed = not is_actionable(draft, snapshot) and snapshot.pr.head == agent.change.pushed
    if is_actionable(draft, snapshot):
        unknown = {"ci_blocked": snapshot.checks is None, "conflict": snapshot.pr.gate == "UNKNOWN"}
        if agent.need and unknown.get(agent.need.reason):
            agent.change.pr_pulse = None
        elif agent.need and agent.need.reason in PR_NEEDS:
            agent.need = None
        parts = [
            _conflict(draft, snapshot),
            checks.judge(draft, snapshot, evidence),
            remarks.gather(draft, snapshot.remarks),
        ]
        if any(parts):
            draft.send(Message("\n\n---\n\n".join(filter(None, parts)), DAEMON))
        merging.update(draft, snapshot, may_update)
    if agent.need or not agent.resting:
        agent.change.updating = False
    merging.consider(draft, snapshot)


def _conflict(draft: Draft, snapshot: Snapshot) -> str | None:
    agent, pr = draft.agent, snapshot.pr
    if has_conflict(draft, snapshot):
        agent.change.conflict_at, agent.change.conflicts = pr.head, agent.change.conflicts + 1
        return draft.render("conflict", pr=pr.number)
    if pr.gate == "DIRTY":
        agent.need = Need(
            "conflict", f"#{pr.number} conflicts, and the agent did not resolve it: {agent.last_words}"
        )
    return None


def update_refused(draft: Draft, pr: Pr, why: str) -> None:
    """GitHub would not bring the branch up to date, so the agent has to, once."""
    agent, change = draft.agent, draft.agent.change
    change.updating = False
    draft.note(f"could not update the branch: {why}")
    if pr.gate not in ("BEHIND", "DIRTY"):
        return
    if change.conflict_at == pr.head:
        agent.need = Need("unpublished", f"#{pr.number} is behind its base, and could not be updated: {why}")
    else:
        change.conflict_at = pr.head
        draft.tell("conflict", pr=pr.number)
