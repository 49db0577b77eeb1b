"""What holds agents back besides slots: a pause, budgets, an account's limits, and a machine that is full."""

from collections.abc import Collection

from msgspec import Struct

from fleetd.config.settings import Config, Profile
from fleetd.core import recovery
from fleetd.core.agent import Agent, Snooze
from fleetd.core.draft import Draft
from fleetd.core.fleet import Account, Fleet
from fleetd.core.rows import Need
from fleetd.protocol.types import Window

GB = 1e9
PAUSED = "the fleet is paused; run `fleetctl resume`"


class Conditions(Struct, frozen=True, kw_only=True):
    """The world outside the records, at one moment."""

    fleet: Fleet
    config: Config
    now: float
    day_began: float
    spent_today: float
    free_disk: float
    free_memory: float

    def profile(self, agent: Agent) -> Profile:
        return self.config.profiles.get(agent.profile) or Profile()

    def shortage(self) -> tuple[str, str] | None:
        """What keeps every new launch back, besides a pause."""
        config = self.config
        if self.free_disk < config.min_free_disk_gb * GB:
            return "disk", f"less than min_free_disk_gb ({config.min_free_disk_gb:g}) of disk is free"
        if self.free_memory < config.min_free_memory_gb * GB:
            return "memory", f"less than min_free_memory_gb ({config.min_free_memory_gb:g}) of memory is free"
        return ("budget", why) if (why := self.day_spent()) else None

    def day_spent(self) -> str | None:
        budget = self.config.budget_usd_per_day
        return (
            f"today's budget_usd_per_day (${budget:.2f}) is spent"
            if budget and self.spent_today >= budget
            else None
        )


def _over_budget(agent: Agent, now: Conditions) -> str | None:
    budget = now.profile(agent).budget_usd
    if budget and agent.spent.usd - agent.forgiven >= budget:
        return (
            f"it has spent another budget_usd (${budget:.2f})"
            if agent.forgiven
            else f"it has spent its budget_usd (${budget:.2f})"
        )
    return now.day_spent() if agent.exempt_at < now.day_began else None


def _is_spending(agent: Agent) -> bool:
    run = agent.run
    return bool(run and not run.closing and not agent.resting and agent.state in ("running", "idle", "stuck"))


def may_probe(agents: Collection[Agent], now: Conditions) -> set[str]:
    """The held profiles on which one agent may try now."""
    trying = {a.profile for a in agents if a.state == "launching" or (a.run and a.run.probe)}
    holds = ((profile, account.hold) for profile, account in now.fleet.accounts.items())
    return {
        name for name, hold in holds if hold and recovery.is_due(hold.since, hold.until, now.now)
    } - trying


def probes(agents: Collection[Agent], now: Conditions) -> set[int]:
    """Whom to wake for that: the one that has waited longest, unless one is in the queue already."""
    profiles = may_probe(agents, now) - {a.profile for a in agents if a.state == "queued" and a.session}
    sleepers = sorted((a for a in agents if a.snooze and a.profile in profiles), key=lambda a: -a.changed_at)
    return set({agent.profile: agent.id for agent in sleepers}.values())


def needs_look(agent: Agent, now: Conditions) -> bool:
    """Whether `restrain` could change anything. It is asked of every agent, often."""
    if agent.ending or not agent.live:
        return False
    budgeted = agent.need is not None and agent.need.reason == "budget"
    active = _is_spending(agent) or (agent.state == "queued" and agent.session is not None)
    return bool(agent.snooze or budgeted or (active and (now.fleet.paused or _over_budget(agent, now))))


def restrain(draft: Draft, now: Conditions, is_probe: bool) -> None:
    agent = draft.agent
    if agent.snooze and not agent.run and (is_probe or _is_over(agent, agent.snooze, now)):
        agent.snooze = None
    over = _over_budget(agent, now)
    if agent.need and agent.need.reason == "budget":
        agent.need = Need("budget", over) if over else None
    elif over and (_is_spending(agent) or agent.state == "queued"):
        if agent.run:
            recovery.suspend(draft, "its budget")
        agent.need = Need("budget", over)
    elif now.fleet.paused and _is_spending(agent):
        recovery.suspend(draft, "the operator's pause")
        agent.snooze = Snooze("paused", PAUSED, now.now, None)
    elif (
        agent.snooze
        and agent.snooze.until
        and agent.snooze.reason != "crashed"
        and (hold := now.fleet.account(agent.profile).hold)
    ):
        agent.snooze = Snooze(hold.cause, recovery.describe(agent.profile, hold), hold.since, hold.until)


def _is_over(agent: Agent, snooze: Snooze, now: Conditions) -> bool:
    if snooze.until is None:
        return not now.fleet.paused
    if snooze.reason == "crashed":
        return recovery.is_due(snooze.since, snooze.until, now.now)
    return not now.fleet.account(agent.profile).hold


def hindrance(agent: Agent, now: Conditions, probing: Collection[str]) -> tuple[str, str] | None:
    """Why a queued agent may not have a slot, as a reason and its words."""
    account = now.fleet.account(agent.profile)
    if now.fleet.paused:
        return "paused", PAUSED
    if account.hold and agent.profile not in probing:
        return account.hold.cause, recovery.describe(agent.profile, account.hold)
    if agent.session:
        return None  # work that was begun is finished first
    if window := past_share(account, share := now.profile(agent).hold_above, now.now):
        return "limit", f"the {window.name} window is used past hold_above ({share:.0%})"
    return now.shortage()


def past_share(account: Account, share: float | None, now: float) -> Window | None:
    """A window with no known reset is believed for a while only, since no held launch will report on it."""
    current = (w for w in account.windows if now < (w.resets_at or w.seen_at + recovery.LONGEST_PAUSE))
    return next((window for window in current if share and (window.used or 0) >= share), None)
