"""Notices, usage and health."""

import json

import pytest

from tests.daemon.jobs import SOLVE
from tests.world.script import api_error, say, unsandboxed


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def test_the_notify_command_gets_the_chosen_events_and_a_crash_loses_none(world, launch):
    got, up = world.root / "got", world.root / "up"
    command = f"[ -e {up} ] || {{ touch {up}; sleep 999; }}; cat >> {got}"
    world.configure(notify={"command": command, "events": ["pr", "failed"]})
    launch(say("a question")).until("waiting")
    launch(*SOLVE).until_parked()
    world.until(up.exists)
    world.kill_daemon()
    launch(api_error(400)).until("failed")
    world.until(lambda: len(lines(got)) == 2)
    assert [(event["agent"], event["kind"]) for event in map(json.loads, lines(got))] == [
        ("api-2", "pr"),
        ("api-4", "state"),
    ]


def test_a_failing_notify_command_is_a_problem(world, launch):
    world.configure(notify={"command": "echo no such channel >&2; exit 2"})
    launch(say("a question")).until("waiting")
    (problem,) = world.until(lambda: world.call("daemon.health")["problems"])
    assert "no such channel" in problem
    assert world.call("daemon.health")["needs_operator"] == ["api-1"]


def test_a_desktop_notification_keeps_text_as_text(world, launch):
    got, bin = world.root / "got", world.root / "bin"
    bin.mkdir()
    for name in ("notify-send", "osascript"):
        (bin / name).write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >> {got}')
        (bin / name).chmod(0o755)
    world.configure(notify={"desktop": None})
    world.start_daemon(env={"PATH": f"{bin}:{world.env['PATH']}"})
    launch(unsandboxed("echo '<b>$(id)</b>'"))
    world.until(lambda: lines(got))
    title, text = lines(got)[-2:]
    assert title == "fleetd: api-1 needs you"
    assert "$(id)" in text


def test_usage_by_day_repository_agent_and_merged_pull_request(world, github, launch):
    subscription = {**world.settings["profiles"]["claude"]}
    subscription["env"] = subscription["env"] | {"CLAUDE_CODE_OAUTH_TOKEN": "dummy", "ANTHROPIC_API_KEY": ""}
    world.configure(profiles={"plan": subscription, "unused": {}}, repos={"acme/web": {"profile": "plan"}})
    billed, notional = launch(*SOLVE).until_parked(), launch(say("hm"), repo=github.repo("acme/web"))
    billed.pr.merge(), billed.until("done"), billed.clean(), notional.until("waiting")
    usage = world.call("fleet.usage")
    costs = pytest.approx((billed["cost_usd"], notional["cost_usd"]))
    assert [(row["usd"], row["notional_usd"]) for row in (usage["total"], *usage["by_day"])] == [costs] * 2
    assert [row["name"] for row in usage["by_repo"] + usage["by_agent"]] == [
        "acme/api",
        "acme/web",
        "api-1",
        "web-1",
    ]
    assert usage["by_merged_pr"] == [
        {"name": "acme/api#2", "usd": billed["cost_usd"], "notional_usd": 0, "unknown": False}
    ]
    assert [profile["billing"] for profile in usage["profiles"]] == ["api", "subscription", "unknown"]
