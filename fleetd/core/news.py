"""What news from GitHub means for an agent."""

from msgspec.structs import replace

from fleetd.core import operator
from fleetd.core.agent import DAEMON
from fleetd.core.change import Pr
from fleetd.core.draft import Draft
from fleetd.core.rows import Need
from fleetd.protocol.events import PrEvent


def is_young(draft: Draft) -> bool:
    """Whether the head is so new that some of its checks may not have registered."""
    return draft.now - draft.agent.change.head_at < draft.settings.ci_grace.seconds


def see_pr(draft: Draft, pr: Pr) -> None:
    change, before = draft.agent.change, draft.agent.change.pr
    if before and pr.state == "open" and pr.head == change.old_head and is_young(draft):
        return  # GitHub has not caught up with our push
    if pr.head == change.pushed:
        change.arrived, change.old_head = True, None
    if not before or before.head != pr.head:
        _new_head(draft)
    elif pr.gate == "UNKNOWN":
        pr = replace(pr, gate=before.gate)
    if pr.gate not in ("DIRTY", "UNKNOWN"):
        change.conflicts = 0
    if before and before.draft and not pr.draft:
        change.head_at = draft.now  # workflows that skip drafts start only now
    if before and before.ci != "none" and pr.ci == "none" and pr.state == "open" and is_young(draft):
        pr = replace(pr, ci="pending")
    _show(draft, pr)
    if before and before.state == pr.state:
        return
    if pr.state == "merged":
        draft.agent.settled, change.merge_asked = False, False
        if not draft.agent.holds_slot:  # news that it was about to be woken for is moot
            draft.drop(
                *(m for m in draft.agent.messages if m.sender == DAEMON and not (m.prompt or m.resume))
            )
    elif pr.state == "closed":
        operator.stop(draft, "pr_closed", f"#{pr.number} was closed without a merge")


def _new_head(draft: Draft) -> None:
    change = draft.agent.change
    change.head_at, change.reruns, change.merge_blocked, change.enqueued = draft.now, (), None, False


def _show(draft: Draft, pr: Pr) -> None:
    before, draft.agent.change.pr = draft.agent.change.pr, pr
    if not before or (before.state, before.ci) != (pr.state, pr.ci):
        draft.events.append(PrEvent(pr.number, pr.url, pr.state, pr.ci))


def see_issue(draft: Draft, closed: bool) -> None:
    """Only the closing stops an agent, so one that is restarted on a closed issue may work."""
    agent = draft.agent
    if closed and not agent.issue.closed and not agent.change.merged:
        operator.stop(draft, "issue_closed", f"issue #{agent.issue.number} was closed")
    agent.issue = replace(agent.issue, closed=closed)


def see_push(draft: Draft, tip: str, sha: str, branch: str) -> None:
    change = draft.agent.change
    change.published, change.pushed, change.branch, change.arrived = tip, sha, branch, False
    if change.pr and change.open and change.pr.head != sha:
        expect_new_head(draft, change.pr.head, sha)
    draft.note(f"pushed {sha[:10]} to {branch}")


def expect_new_head(draft: Draft, old: str, new: str | None = None) -> None:
    """The old commit's verdict says nothing of the next."""
    change, pr = draft.agent.change, draft.agent.change.pr
    if pr and pr.head == old:
        change.old_head = old
        _new_head(draft)
        ci = "none" if pr.ci == "none" else "pending"
        _show(draft, replace(pr, head=new or old, ci=ci, checks=(0, 0), gate="UNKNOWN"))


def see_taken_in(draft: Draft, sha: str, theirs: list[str]) -> None:
    """The agent's branch now has what someone else pushed."""
    change = draft.agent.change
    change.published, change.pushed, change.moved, change.old_head = sha, sha, None, None
    change.arrived = change.pr is not None and change.pr.head == sha
    change.theirs = tuple(theirs)
    draft.note(f"took in {sha[:10]}, which someone else pushed to {change.branch}")


def see_moved(draft: Draft, sha: str) -> None:
    """Someone else pushed, and the agent has work of its own in the way."""
    agent = draft.agent
    operator.drop_publishing(draft)
    if agent.change.moved == sha:
        agent.need = Need(
            "push_rejected", f"{agent.change.branch} has commits that the agent did not take in"
        )
    else:
        agent.change.moved = sha
        draft.tell("moved", remote_branch=agent.change.branch)
