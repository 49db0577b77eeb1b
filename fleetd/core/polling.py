"""Whom the poller looks at next, and when what it sees calls for the details."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from fleetd.config.settings import Config
from fleetd.core import merging, news
from fleetd.core.agent import Agent
from fleetd.core.change import Pr
from fleetd.core.draft import Draft

MAX_PRS = 50
MAX_IDS = 100
MAX_CONNECTIONS = 149  # still rounds to one point
HOT_SHARE = 0.8
RECHECK_BLOCKED = 3600  # a link to a blocker can go with no other sign
LONGEST_UPDATE = 3600  # CI that never ends must not keep the others from their updates


class IssuePulse(Struct, frozen=True):
    closed: bool
    comments: int
    updated: str


class PrPulse(Struct, frozen=True):
    """`pr.ci` comes from counts, which include superseded runs, so it is `sure` only if none has failed."""

    pr: Pr
    sure: bool
    mark: str


def tick(config: Config) -> float:
    return min(config.github.poll_interval.seconds, config.github.ci_poll_interval.seconds)


def _is_hot(agent: Agent, config: Config, now: float) -> bool:
    change, pr = agent.change, agent.change.pr
    if not pr or not change.open or not agent.live or change.held:
        return False
    young = now - change.head_at < config.repo(agent.issue.repo).ci_grace.seconds + 2 * tick(config)
    return young or pr.ci == "pending" or pr.checks[0] < pr.checks[1] or change.pr_pulse is None


def choose(
    agents: Iterable[Agent], ages: Mapping[int, float], config: Config, now: float, batch: int
) -> list[Agent]:
    """The agents for this tick's one call; none if nobody is due. `ages` are seconds since each was seen.

    A call costs the same however full it is, so it takes all that fit. When not all do, they take turns.
    """
    waiting = sorted(agents, key=lambda agent: -ages[agent.id])
    hot = [agent for agent in waiting if _is_hot(agent, config, now)]
    slow = config.github.poll_interval.seconds - tick(config) / 2
    if not hot and not (waiting and ages[waiting[0].id] >= slow):
        return []
    hot_ids = {agent.id for agent in hot}
    quiet = [agent for agent in waiting if agent.change.unmerged and agent.id not in hot_ids]
    share = batch - min(sum(ages[agent.id] >= slow for agent in quiet), round(batch * (1 - HOT_SHARE)))
    if hot and quiet and share == batch and ages[quiet[0].id] > max(slow, 4 * ages[hot[0].id]):
        share -= 1  # a batch too small to have a quiet share
    chosen = [*hot[:share], *quiet, *hot[share:]][:batch]
    room, blockers = min(MAX_IDS - len(chosen), MAX_CONNECTIONS - 2 * len(chosen)), set[str]()
    for agent in [agent for agent in waiting if not agent.change.unmerged][:room]:
        if len(more := blockers | set(blocker_ids(agent))) <= MAX_IDS:
            chosen.append(agent)
            blockers = more
    return chosen


def blocker_ids(agent: Agent) -> list[str]:
    return [blocker.id for blocker in agent.blockers if blocker.id][:MAX_IDS]


def see_pr_pulse(draft: Draft, pulse: PrPulse, may_update: bool) -> None:
    agent, change, pr = draft.agent, draft.agent.change, pulse.pr
    if not pulse.sure and change.pr:
        same = change.pr.head == pr.head and change.pr.ci != "none"
        pr = replace(pr, ci=change.pr.ci if same else "pending", checks=change.pr.checks if same else (0, 0))
        if not agent.live or pr.state != "open":
            pr = replace(pr, ci=change.pr.ci if change.pr.ci != "pending" else pulse.pr.ci)
    news.see_pr(draft, pr)
    assert change.pr
    pr, grown = change.pr, not news.is_young(draft)
    facts: list[object] = [pulse.mark, pulse.pr.head, pr.gate == "DIRTY", may_update, draft.settings.mention]
    if change.failures or change.updating or agent.need:
        facts += [pr.ci, pr.gate, grown]
    if change.enqueued or (merging.is_wanted(agent, draft.config) and pr.ci in ("passing", "none") and grown):
        facts += [pr.ci, pr.gate, pr.decision, pr.draft, pr.queued, draft.settings.require_checks]
    if change.updating and draft.now > change.head_at + LONGEST_UPDATE:
        change.updating = False
    can_take_it = change.missed and not (merging.not_ready(agent) or agent.action)
    if (fingerprint := repr(facts)) != change.pr_pulse or can_take_it:
        change.pr_pulse, change.stale = fingerprint, True


def see_issue_pulse(draft: Draft, pulse: IssuePulse, blockers: object) -> None:
    """`blockers` is anything that changes when one of them does."""
    agent, change = draft.agent, draft.agent.change
    fingerprint = str(pulse.comments)
    if agent.blockers:
        fingerprint = repr((pulse.updated, blockers, (draft.now + agent.id * 97) // RECHECK_BLOCKED))
    elif not agent.session:
        return  # its prompt will have the comments
    if fingerprint != change.issue_pulse:
        change.issue_pulse, change.stale = fingerprint, True
