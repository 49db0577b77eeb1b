"""The fleet in figures: usage, health and metrics."""

import shutil
import time
from collections import Counter
from datetime import date, timedelta
from typing import get_args

from msgspec.structs import replace

from fleetd.core import recovery, restraint
from fleetd.protocol.errors import FleetError
from fleetd.protocol.types import Ci, GitHubHealth, Health, ProfileUsage, Spend, State, UsageReport
from fleetd.store import fleet
from fleetd.supervisor import confinement
from fleetd.supervisor.services import Services

LONG_COOLOFF = 300.0


def usage(services: Services, days: int) -> UsageReport:
    db, ledger, now = services.db, services.ledger, time.time()
    first = date.today() - timedelta(days - 1)
    since = time.mktime(first.timetuple())
    profiles = []
    for name in services.config.profiles:
        account = ledger.fleet.account(name)
        # Past its reset, what a window last showed says nothing.
        windows = [
            replace(w, used=None, resets_at=None) if (w.resets_at or now) < now else w
            for w in account.windows
        ]
        profiles.append(shown := ProfileUsage(name, account.billing, windows, None, None))
        if account.hold:
            shown.held, shown.until = account.hold.cause, account.hold.until
        elif full := restraint.past_share(account, services.config.profiles[name].hold_above, now):
            shown.held, shown.until = "hold_above", full.resets_at
    merged = [
        fleet.spend_of(db, agent.id, f"{agent.issue.repo}#{agent.change.pr.number}")
        for agent in (*ledger.agents.values(), *ledger.cleaned_since(since))
        if agent.change.pr and agent.change.merged and agent.changed_at >= since
    ]
    total, *groups = (
        fleet.spend_by(db, group, first.isoformat()) for group in ("total", "day", "repo", "agent")
    )
    return UsageReport(
        days=days,
        profiles=profiles,
        total=total[0] if total else Spend("total", 0.0, 0.0, False),
        by_day=groups[0],
        by_repo=groups[1],
        by_agent=groups[2],
        by_merged_pr=sorted(merged, key=lambda spend: -spend.usd - spend.notional_usd),
        budget_usd_per_day=services.config.budget_usd_per_day,
    )


def problems(services: Services) -> list[str]:
    """A usage limit or a short cool-off is none: it passes by itself."""
    found = list(services.problems.values())
    for agent in services.ledger.agents.values():
        if agent.reason == "cycle":
            found.append(f"{agent.issue.repo} has issues {agent.detail}; remove a link")
    for name, account in services.ledger.fleet.accounts.items():
        if account.hold and account.hold.cause == "login":
            found.append(f"{recovery.describe(name, account.hold)}\nLog in again; its agents then go on.")
        elif (
            account.hold
            and account.hold.cause == "cooloff"
            and account.hold.until - account.hold.since >= LONG_COOLOFF
        ):
            found.append(recovery.describe(name, account.hold))
    # One cause, such as a refused token, is often reported again with words in front.
    found = list(dict.fromkeys(found))
    return [text for text in found if not any(text != other and text.endswith(other) for other in found)]


def health(services: Services) -> Health:
    names = [agent.name for agent in services.ledger.agents.values() if agent.state in ("waiting", "failed")]
    found, default = (
        [*filter(None, [services.settings.error]), *problems(services)],
        services.config.default_profile,
    )
    if shutil.disk_usage(services.places.state).free < services.config.min_free_disk_gb * restraint.GB:
        found.append(f"less than min_free_disk_gb of disk is free for {services.places.state}")
    try:
        confinement.find_program(default, services.config.profiles[default], services.env)
    except FleetError as error:
        found.append(str(error))
    return Health(found, names)


def metrics(services: Services, github: GitHubHealth) -> str:
    ledger, agents = services.ledger, services.ledger.agents.values()
    states = Counter(agent.state for agent in agents)
    prs = Counter(agent.change.pr.ci for agent in agents if agent.change.pr and agent.change.open)
    spends, profiles = fleet.spend_by(services.db, "repo", ""), usage(services, 1).profiles
    lines: list[str] = []

    def gauge(name: str, doc: str, samples: float | list[tuple[dict[str, str], float]] | None) -> None:
        kind = "counter" if name.endswith("_total") else "gauge"
        lines.extend((f"# HELP fleetd_{name} {doc}", f"# TYPE fleetd_{name} {kind}"))
        for labels, value in (
            samples if isinstance(samples, list) else [] if samples is None else [({}, samples)]
        ):
            pairs = ",".join(f'{key}="{_escaped(text)}"' for key, text in labels.items())
            lines.append(f"fleetd_{name}{f'{{{pairs}}}' if pairs else ''} {float(value)!r}")

    gauge("agents", "Agents that are not cleaned up.", [({"state": s}, states[s]) for s in get_args(State)])
    gauge("slots_used", "Agents that hold a slot.", sum(agent.holds_slot for agent in agents))
    gauge("slots", "max_agents.", services.config.max_agents)
    gauge("paused", "1 while the fleet is paused.", ledger.fleet.paused)
    gauge("problems", "What `fleetctl health` would list.", len(health(services).problems))
    gauge("pull_requests", "Open pull requests.", [({"ci": ci}, prs[ci]) for ci in get_args(Ci)])
    costs = [
        ({"repo": s.name, "billing": kind}, usd)
        for s in spends
        for kind, usd in (("billed", s.usd), ("notional", s.notional_usd))
    ]
    gauge("cost_usd_total", "What agents have spent.", costs)
    windows = [
        ({"profile": p.profile, "window": w.name}, w.used)
        for p in profiles
        for w in p.windows
        if w.used is not None
    ]
    gauge("usage_window_ratio", "The share of a usage window that is used.", windows)
    gauge(
        "profile_held",
        "1 while a profile may not run.",
        [({"profile": p.profile}, bool(p.held)) for p in profiles],
    )
    gauge("events_total", "Events stored.", ledger.seq)
    gauge("github_points", "GraphQL points spent in the last hour.", github.points)
    gauge("github_last_poll_timestamp_seconds", "When GitHub last answered the poller.", github.polled_at)
    return "\n".join([*lines, ""])


def _escaped(label: str) -> str:
    return label.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
