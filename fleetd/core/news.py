"""What news from GitHub means for an agent."""

from msgspec.structs import replace

from fleetd.core import operator
from fleetd.core.agent import Pr
from fleetd.core.draft import Draft
from fleetd.protocol.events import PrEvent


def see_pr(draft: Draft, pr: Pr) -> None:
    change, before = draft.agent.change, draft.agent.change.pr
    change.pr = pr
    change.arrived |= pr.head == change.pushed
    if not before or (before.state, before.ci) != (pr.state, pr.ci):
        draft.events.append(PrEvent(pr.number, pr.url, pr.state, pr.ci))
    if before and before.state == pr.state:
        return
    if pr.state == "merged":
        draft.agent.settled = False
    elif pr.state == "closed":
        operator.stop(draft, "pr_closed", f"#{pr.number} was closed without a merge")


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
        # The old commit's verdict says nothing of this one.
        ci = "none" if change.pr.ci == "none" else "pending"
        see_pr(draft, replace(change.pr, ci=ci, checks=(0, 0)))
    draft.note(f"pushed {sha[:10]} to {branch}")
