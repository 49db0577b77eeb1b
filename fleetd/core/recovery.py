"""Setbacks that an agent gets over by itself: a crash, a usage limit, a provider's error, a lost login."""

import re

from msgspec.structs import replace

from fleetd.config.settings import Profile
from fleetd.core.agent import DAEMON, Ending, Snooze
from fleetd.core.draft import Draft
from fleetd.core.fleet import FleetDraft, Hold
from fleetd.core.lifecycle import Trigger
from fleetd.core.rows import Message
from fleetd.core.signals import Cause, Limits
from fleetd.protocol.events import NoticeEvent
from fleetd.protocol.types import Billing

LONGEST_PAUSE = 900.0
LONGEST_LIMIT = 32 * 86400
# An agent whose requests alone keep failing, while those of others pass, is no provider's bad minute.
MAX_COOLOFFS = 10

_HOLDS = {
    "limit": "has reached its usage limit",
    "cooloff": "is cooling off after an error of its provider",
    "login": "needs a new login",
}


def suspend(draft: Draft, why: str) -> None:
    """End the run in mid-turn, and leave word for the next to carry on."""
    agent = draft.agent
    if agent.run:
        agent.run.closing = True
    draft.drop(*(message for message in agent.messages if message.resume))
    if agent.session:
        draft.send(Message(draft.render("resumed", why=why), DAEMON, resume=True))
    if agent.state == "launching" and not agent.run:
        draft.move(Trigger.DEFER, "slot")


def _cause(draft: Draft, error: str) -> Cause | None:
    profile = draft.config.profiles.get(draft.agent.profile, Profile())
    patterns: dict[Cause, tuple[str, ...]] = {
        "limit": profile.limit_patterns,
        "cooloff": profile.cooloff_patterns,
    }
    return next((cause for cause in patterns if any(re.search(p, error) for p in patterns[cause])), None)


def turn_failed(draft: Draft, error: str, cause: Cause | None, resets_at: float | None) -> None:
    cause = _cause(draft, error) or cause
    if not (cause and _held_back(draft, cause, error, resets_at)):
        draft.agent.ending = draft.agent.ending or Ending(Trigger.FAIL, "turn_error", error)


def crashed(draft: Draft, last_words: str, at_once: bool) -> None:
    """`at_once`: it exited by itself before it did anything, and would do the same again."""
    agent = draft.agent
    if (cause := _cause(draft, last_words)) and _held_back(draft, cause, last_words, None):
        return
    if at_once or agent.crashes >= draft.config.max_restarts:
        count = f" ({agent.crashes + 1} crashes in a row)" if agent.crashes else ""
        agent.ending = Ending(Trigger.FAIL, "crashed", last_words + count)
        return
    pause = min(draft.config.retry_after.seconds * 2 ** min(agent.crashes, 20), LONGEST_PAUSE)
    agent.crashes += 1
    suspend(draft, "a crash")
    agent.snooze = Snooze("crashed", last_words, draft.now, draft.now + pause)


def _held_back(draft: Draft, cause: Cause, error: str, resets_at: float | None) -> bool:
    agent, account = draft.agent, draft.fleet.account(draft.agent.profile)
    hold = account.hold
    if cause == "cooloff" and not hold:
        agent.cooloffs += 1
    if agent.ending or agent.cooloffs > MAX_COOLOFFS:
        return False
    resets_at = resets_at or (agent.run.resets_at if agent.run and cause == "limit" else None)
    if not hold or (hold.cause != cause and cause != "cooloff"):
        hold = Hold(cause, error, draft.now, draft.now + draft.config.retry_after.seconds)
        draft.events.append(NoticeEvent(cause, describe(agent.profile, hold)))
    if resets_at and draft.now < resets_at < draft.now + LONGEST_LIMIT:
        hold = replace(hold, until=resets_at, sure=True)
    draft.set_account(agent.profile, hold=hold)
    suspend(
        draft,
        {"limit": "a usage limit", "cooloff": "an error of the API", "login": "an expired login"}[cause],
    )
    agent.snooze = Snooze(hold.cause, describe(agent.profile, hold), draft.now, hold.until)
    return True


def describe(profile: str, hold: Hold) -> str:
    return f"profile {profile} {_HOLDS[hold.cause]}: {hold.text}"


def see_billing(draft: Draft, billing: Billing) -> None:
    account = draft.fleet.account(draft.agent.profile)
    if account.billing != billing:  # another account, to which the old one's windows mean nothing
        draft.set_account(
            draft.agent.profile,
            billing=billing,
            windows=() if account.billing != "unknown" else account.windows,
        )


def see_limits(draft: Draft, limits: Limits) -> None:
    agent = draft.agent
    known = {window.name: window for window in draft.fleet.account(agent.profile).windows}
    known |= {window.name: replace(window, seen_at=draft.now) for window in limits.windows}
    draft.set_account(agent.profile, windows=tuple(known.values())[-10:])
    if agent.run:
        agent.run.resets_at = limits.reached.resets_at if limits.reached else None


def see_progress(draft: Draft) -> None:
    """Only a run that began under the hold shows that it is over: an older one may have a reply in flight."""
    agent = draft.agent
    agent.cooloffs = 0
    if agent.run and agent.run.probe and not agent.snooze:
        agent.run.probe = False
        lift(draft, agent.profile)


def lift(draft: FleetDraft, profile: str) -> None:
    if draft.fleet.account(profile).hold:
        draft.set_account(profile, hold=None)
        draft.events.append(NoticeEvent("resumed", f"profile {profile} can run again"))


def is_due(since: float, until: float, now: float) -> bool:
    """A clock that was set back would otherwise stretch the wait by as much."""
    return not since <= now < until


def probed(draft: FleetDraft, profile: str) -> None:
    """One agent is trying. If it fails, the next waits twice as long."""
    if hold := draft.fleet.account(profile).hold:
        pause = min(max(2 * (hold.until - hold.since), draft.config.retry_after.seconds), LONGEST_PAUSE)
        draft.set_account(profile, hold=replace(hold, since=draft.now, until=draft.now + pause, sure=False))


def try_now(draft: FleetDraft, profile: str) -> None:
    if hold := draft.fleet.account(profile).hold:
        draft.set_account(profile, hold=replace(hold, since=draft.now, until=draft.now, sure=False))


def set_paused(draft: FleetDraft, paused: bool) -> None:
    """To resume a fleet that is not paused is to say that what is known of the accounts is out of date."""
    if paused != (was_paused := draft.fleet.paused):
        draft.fleet = replace(draft.fleet, paused=paused)
        draft.events.append(
            NoticeEvent("paused", "the fleet is paused")
            if paused
            else NoticeEvent("resumed", "the fleet goes on")
        )
    for profile in () if paused else draft.fleet.accounts:
        try_now(draft, profile)
        if not was_paused:
            draft.set_account(profile, windows=())  # the next run reports them afresh
