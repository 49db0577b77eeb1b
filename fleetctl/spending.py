"""How usage is shown: each profile's windows as bars, and then what was spent."""

from fleetctl.output import Cell, counted, is_terminal, one_line, paint, table
from fleetctl.views import age, local_time, utc_time
from fleetd.protocol.types import ProfileUsage, Spend, UsageReport, Window

_BAR = 20
_TOP = 5
_BILLING = {"subscription": "subscription", "api": "API key", "unknown": "billing unknown"}
_HOLDS = {
    "hold_above": "launches wait, since a window is used past hold_above",
    "limit": "its usage limit is reached",
    "cooloff": "cooling off after a provider's error",
    "login": "it needs a new login",
}


def usage_lines(report: UsageReport) -> list[str]:
    groups = {"day": report.by_day, "repo": report.by_repo, "agent": report.by_agent}
    groups["merged PR"] = report.by_merged_pr
    if not is_terminal():
        return table(_fields(report, {"total": [report.total], **groups}))
    lines = [line for profile in report.profiles for line in (*_profile(profile), "")]
    period = "today" if report.days == 1 else f"in the last {counted(report.days, 'day')}"
    lines.append(f"{paint(f'Spent {period}:', 'bold')} {_cost(report.total)}")
    if report.budget_usd_per_day:
        lines.append(f"{paint('Daily budget:', 'bold')} ${report.budget_usd_per_day:.2f}")
    for name, spends in groups.items():
        shown = spends if name == "day" else spends[:_TOP]
        if shown:
            rows = table([[spend.name, _cost(spend)] for spend in shown])
            lines += ["", paint(f"By {name}", "bold"), *(f"  {row}" for row in rows)]
        if more := len(spends) - len(shown):
            lines.append(paint(f"  … and {more} more", "dim"))
    return lines


def _cost(spend: Spend) -> str:
    parts = [
        spend.usd and f"${spend.usd:.2f}",
        spend.notional_usd and f"${spend.notional_usd:.2f} notional",
        spend.unknown and "unknown",
    ]
    return " + ".join(part for part in parts if part) or "$0.00"


def _profile(profile: ProfileUsage) -> list[str]:
    lines = table([_window(window) for window in profile.windows]) or ["usage windows unknown: none reported"]
    if profile.held:
        retry = f"; next try {local_time(profile.until)}" if profile.until else ""
        lines.append(paint(f"held back: {_HOLDS.get(profile.held, one_line(profile.held))}{retry}", "yellow"))
    heading = f"{paint(one_line(profile.profile), 'bold')} ({_BILLING[profile.billing]})"
    return [heading, *(f"  {line}" for line in lines)]


def _window(window: Window) -> list[Cell]:
    bar: Cell = "unknown"
    if (used := window.used) is not None:
        # Rounded down, so that only a window that is spent looks it.
        filled = int(used * _BAR)
        colour = "red" if used >= 0.9 else "yellow" if used >= 0.7 else "green"
        bar = f"{'█' * filled:░<{_BAR}} {used:4.0%}", colour
    reset = f"resets {local_time(window.resets_at)}" if window.resets_at else "reset unknown"
    return [window.name, bar, reset, (f"{age(window.seen_at)} ago", "dim")]


def _fields(report: UsageReport, groups: dict[str, list[Spend]]) -> list[list[str]]:
    rows = []
    for profile in report.profiles:
        until = utc_time(profile.until) if profile.until else ""
        rows.append(["profile", profile.profile, profile.billing, profile.held or "", until])
        for window in profile.windows:
            used = "unknown" if window.used is None else f"{window.used:.0%}"
            reset = utc_time(window.resets_at) if window.resets_at else "unknown"
            rows.append(["window", f"{profile.profile}/{window.name}", used, reset, utc_time(window.seen_at)])
        if not profile.windows:
            rows.append(["window", profile.profile, "unknown", "unknown", ""])
    if report.budget_usd_per_day:
        rows.append(["budget", "day", f"{report.budget_usd_per_day:.4f}", "", ""])
    return rows + [
        [group, spend.name, f"{spend.usd:.4f}", f"{spend.notional_usd:.4f}", "unknown" * spend.unknown]
        for group, spends in groups.items()
        for spend in spends
    ]
