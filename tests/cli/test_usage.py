"""`usage`, and how limits and budgets show."""

import time
from datetime import UTC, date, datetime

import pytest

from fleetctl import spending
from fleetd.protocol.types import ProfileUsage, Spend, UsageReport, Window
from tests.cli.rig import ACTIVE, HOSTILE, rows
from tests.world.script import bash, gate, say, usage_limit, windows

# Nine hours ahead of UTC, with no need of a time zone database.
EAST = {"TZ": "EAST-9", "NO_COLOR": "1"}


def in_two_days():
    """A moment, as it is written in a pipe, and as a local time in EAST."""
    moment = int(time.time()) + 2 * 86400
    local = datetime.fromtimestamp(moment + 9 * 3600, UTC)
    return moment, f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}", f"{local:%a %d %b %H:%M}"


def subscribe(world):
    del world.env["ANTHROPIC_API_KEY"]
    world.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy"


def test_before_any_use_the_windows_are_unknown(world, fleet):
    assert rows(world.ctl("usage").stdout) == [
        ["profile", "claude", "unknown", "", ""],
        ["window", "claude", "unknown", "unknown", ""],
        ["total", "total", "0.0000", "0.0000", ""],
    ]
    _, shown = fleet.on_terminal("usage", "--days", "1", env=EAST)
    assert "usage windows unknown" in shown and shown.endswith("Spent today: $0.00\n")
    assert world.ctl_json("usage", "--days", "30")["days"] == 30


@pytest.mark.parametrize("days", ["0", "-1", "week", "99999"])
def test_days_out_of_range_are_a_usage_error(world, days):
    done = world.ctl("usage", "--days", days, check=False)
    assert (done.returncode, done.stdout) == (2, "") and "days" in done.stderr


def test_cost_by_day_repository_agent_and_merged_pr(world, fleet):
    world.configure(budget_usd_per_day=25)
    merged = fleet.agent("PUBLISH", "parked")
    world.until(lambda: fleet.repo.pulls, "a pull request")[0].merge()
    cost = world.until_state(merged, "done")["cost_usd"]
    assert cost > 0
    figures = [f"{cost:.4f}", "0.0000", ""]
    assert rows(world.ctl("usage").stdout)[2:] == [
        ["budget", "day", "25.0000", "", ""],
        ["total", "total", *figures],
        ["day", date.today().isoformat(), *figures],
        ["repo", "acme/api", *figures],
        ["agent", merged, *figures],
        ["merged PR", "acme/api#2", *figures],
    ]
    assert world.ctl_json("usage")["total"]["usd"] == cost
    _, shown = fleet.on_terminal("usage", env=EAST)
    assert "claude (API key)" in shown and "Daily budget: $25.00" in shown and "notional" not in shown
    assert f"By merged PR\n  acme/api#2  ${cost:.2f}\n" in shown


def test_a_subscription_has_bars_and_notional_dollars(world, fleet):
    subscribe(world)
    moment, utc, local = in_two_days()
    fleet.script(USE=[windows(moment, five_hour=0.25, seven_day=0.99), say("over")])
    cost = world.agent(fleet.agent("USE", "waiting"))["cost_usd"]
    lines = {tuple(row[:2]): row[2:] for row in rows(world.ctl("usage").stdout)}
    assert lines["window", "claude/five_hour"][:2] == ["25%", utc]
    assert lines["total", "total"] == ["0.0000", f"{cost:.4f}", ""]
    _, shown = fleet.on_terminal("usage", env=EAST)
    assert f"five_hour  {'█' * 5}{'░' * 15}  25%  resets {local}  " in shown
    assert f"seven_day  {'█' * 19}░  99%" in shown and "s ago\n" in shown
    assert f"Spent in the last 7 days: ${cost:.2f} notional\n" in shown


def test_a_limit_shows_when_work_resumes(world, fleet):
    subscribe(world)
    moment, utc, local = in_two_days()
    fleet.script(LIMIT=[usage_limit(moment)])
    name = fleet.agent("LIMIT", "parked")
    assert ["profile", "claude", "subscription", "limit", utc] in rows(world.ctl("usage").stdout)
    assert f"usage limit is reached; next try {local}" in fleet.on_terminal("usage", env=EAST)[1]
    assert rows(world.ctl("status", env=EAST).stdout)[0][6].endswith(f"(next try {local})")
    assert f"(next try {local})" in fleet.on_terminal("status", env=EAST | {"COLUMNS": "70"})[1]
    assert dict(rows(world.ctl("status", name, env=EAST).stdout))["resumes"] == local
    assert world.ctl_json("status", name)["resumes_at"] == moment


def test_approve_grants_another_budget(world, fleet):
    world.configure(profiles={"claude": {"budget_usd": 0.05}})
    fleet.script(SPEND=[*[bash("true")] * 10, gate(fleet.gate)])
    name = fleet.agent("SPEND", "waiting")
    assert rows(world.ctl("status").stdout)[0][6].endswith(f"(fleetctl approve {name})")
    assert f"fleetctl approve {name}  # lets it spend more" in fleet.on_terminal("status", name)[1]
    (row,) = rows(world.ctl("approve", name).stdout)
    assert row[:2] == [name, "approved"] and "budget_usd" in row[2]
    world.until(lambda: [event["state"] for event in world.events(name, "state")].count("launching") == 2)


@pytest.mark.parametrize("terminal", [True, False])
def test_unknown_is_never_zero_and_only_a_terminal_is_cut_short(monkeypatch, terminal):
    monkeypatch.setattr("sys.stdout.isatty", lambda: terminal)
    monkeypatch.setenv("NO_COLOR", "1")
    profile = ProfileUsage("claude", "unknown", [Window(HOSTILE, None, None, time.time())], None, None)
    agents = [Spend(f"api-{number}", 0, 0, True) for number in range(8)]
    report = UsageReport(7, [profile], Spend("total", 1, 2, True), [], [], agents, [], None)
    text = "\n".join(spending.usage_lines(report))
    assert "%" not in text and not [sequence for sequence in ACTIVE if sequence in text]
    if terminal:
        assert "unknown  reset unknown" in text and "$1.00 + $2.00 notional + unknown" in text
        assert text.endswith("api-4  unknown\n  … and 3 more")
    else:
        assert rows(text)[1][2:4] == ["unknown", "unknown"]
        assert rows(text)[-1] == ["agent", "api-7", "0.0000", "0.0000", "unknown"]
