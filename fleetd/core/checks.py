"""What a commit's checks add up to, and what to do when they are red."""

import re
from collections import Counter
from collections.abc import Mapping

from fleetd.core.draft import Draft
from fleetd.core.news import is_young
from fleetd.core.rows import Need, Rerun
from fleetd.core.snapshot import Check, Snapshot
from fleetd.protocol.types import Ci

RERUN_SHOWS_IN = 120.0

_PASSED = frozenset({"SUCCESS", "NEUTRAL", "SKIPPED"})
FAILED = frozenset({"FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE", "ACTION_REQUIRED", "CANCELLED"})


def verdict(states: Mapping[str, int]) -> tuple[Ci, tuple[int, int]]:
    """From the number of checks in each of GitHub's states. An unknown state is pending, never passing."""
    kinds: Counter[Ci] = Counter()
    for state, count in states.items():
        kinds["passing" if state in _PASSED else "failing" if state in FAILED else "pending"] += count
    order: tuple[Ci, ...] = ("failing", "pending", "passing")
    ci: Ci = next((kind for kind in order if kinds[kind]), "none")
    return ci, (kinds.total() - kinds["pending"], kinds.total())


def is_green(draft: Draft, checks: list[Check] | None) -> bool:
    """One quick check can pass before the rest exist, and a workflow can have jobs yet to appear."""
    if not checks or is_young(draft):
        return False
    return all(check.state in _PASSED and check.run_over for check in checks)


def _may_rerun(draft: Draft, check: Check) -> bool:
    reruns = dict(draft.agent.change.reruns)
    if check.run is None or check.name in reruns:
        # Asked for, and not yet replaced. If it never is, it is a failure like any other.
        awaited = not check.run_over or draft.now < draft.agent.change.rerun_at + RERUN_SHOWS_IN
        return reruns.get(check.name) == check.id and awaited
    patterns = (re.escape(pattern).replace(r"\*", ".*") for pattern in draft.settings.flaky)
    return check.state == "CANCELLED" or any(
        re.fullmatch(pattern, check.name, re.IGNORECASE) for pattern in patterns
    )


def _failing(snapshot: Snapshot) -> list[Check]:
    return [check for check in snapshot.checks or () if check.state in FAILED]


def _real(draft: Draft, snapshot: Snapshot) -> list[Check]:
    """The failures that neither a re-run nor a person's click could mend."""
    return [c for c in _failing(snapshot) if c.state != "ACTION_REQUIRED" and not _may_rerun(draft, c)]


def to_report(draft: Draft, snapshot: Snapshot) -> list[Check]:
    """The failures that the agent is to be woken for: once a commit, and only for so many rounds."""
    change = draft.agent.change
    if change.failed_at == snapshot.pr.head or change.failures >= draft.settings.max_ci_failures:
        return []
    return _real(draft, snapshot)


def judge(draft: Draft, snapshot: Snapshot, evidence: str) -> str | None:
    """Act on the checks. Returns the message for the agent, if it is to be woken."""
    agent, change, pr = draft.agent, draft.agent.change, snapshot.pr
    failing, rounds = _failing(snapshot), draft.settings.max_ci_failures
    if to_report(draft, snapshot):
        change.failures, change.failed_at = change.failures + 1, pr.head
        return draft.render(
            "ci_failed",
            pr=pr.number,
            commit=pr.head[:10],
            round=change.failures,
            rounds=rounds,
            checks=evidence,
        )
    names = ", ".join(check.name for check in _real(draft, snapshot) or failing)
    if _real(draft, snapshot):
        why = f"after {change.failures} rounds of fixes"
        if change.failed_at == pr.head:
            why = f"and the agent made no commit: {agent.last_words}"
        agent.need = Need("ci_blocked", f"CI is red ({names}) {why}")
    elif any(check.state == "ACTION_REQUIRED" for check in failing):
        agent.need = Need("ci_blocked", f"CI needs a person's approval or action ({names})")
    elif failing:
        _rerun(draft, failing)
    elif is_green(draft, snapshot.checks):
        change.failures = 0
    return None


def _rerun(draft: Draft, failing: list[Check]) -> None:
    change = draft.agent.change
    # GitHub re-runs a workflow's jobs only when all of them have ended.
    due = [check for check in failing if check.run_over and check.name not in dict(change.reruns)]
    for run, attempt in {check.run: check.attempt for check in due if check.run}.items():
        draft.enqueue(Rerun(run, attempt))
    if due:
        change.reruns += tuple((check.name, check.id) for check in due)
        draft.note(f"re-running {', '.join(check.name for check in due)}")
    if all(check.run_over for check in failing) or not _has_pending(draft):
        change.pr_pulse = None  # a re-run that fails again can leave every count as it was


def _has_pending(draft: Draft) -> bool:
    pr = draft.agent.change.pr
    return pr is not None and pr.checks[0] < pr.checks[1]


def rerun_refused(draft: Draft, why: str) -> None:
    """What cannot be re-run is a failure like any other."""
    change = draft.agent.change
    change.reruns, change.stale = tuple((name, -1) for name, _ in change.reruns), True
    draft.note(f"could not re-run: {why}")
