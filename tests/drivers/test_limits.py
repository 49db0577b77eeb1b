"""Limits, logins and the provider's errors, as the real Claude Code and the scripted agent report them."""

import json
import subprocess
import time
from datetime import UTC, datetime

import pytest

from fleetd.core.signals import Limits, Notice, Receipt, Said, Thought, ToolEnded, TurnEnded, TurnStarted
from fleetd.protocol.types import Window
from tests.drivers.rig import DRIVER, only
from tests.world.script import api_error, bash, login_expired, say, tool, usage_limit, windows

LATER = int(time.time()) + 7200
real_only = pytest.mark.parametrize("rig", ["real"], indirect=True)


def turn(rig, *steps):
    rig.script(work=steps)
    run = rig.start()
    run.send("work")
    return run.until(TurnEnded)


def test_a_subscription_reports_its_windows(rig):
    rig.subscribe()
    seen = turn(
        rig, windows(LATER, five_hour=0.85, seven_day=0.1), bash("true"), windows(LATER, five_hour=1.2)
    )
    first, second = only(Limits, seen)
    assert first == Limits((Window("five_hour", 0.85, LATER), Window("seven_day", 0.1, LATER)))
    assert (second.windows[0], second.reached) == (Window("five_hour", 1, LATER), None)
    assert only(TurnStarted, seen) == [TurnStarted(rig.session, "subscription")]


@pytest.mark.parametrize("resets_at", [LATER, None], ids=["reset", "no reset"])
def test_every_refused_turn_names_the_limit_that_was_reached(rig, resets_at):
    rig.subscribe()
    rig.script(work=[usage_limit(resets_at)])
    run = rig.start()
    for text in ("work", "again"):
        run.send(text)
        seen = run.until(TurnEnded)
        assert only(Limits, seen)[-1].reached == Window("five_hour", 1, resets_at)
        assert seen[-1].cause == "limit"


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (usage_limit, "limit"),
        (login_expired, "login"),
        (lambda until: api_error(529, until=until), "cooloff"),
    ],
    ids=["limit", "login", "cooloff"],
)
def test_the_message_of_a_failed_turn_is_received_and_outlives_the_run(rig, step, cause):
    rig.subscribe()
    rig.script(work=[step(until=rig.root / "over"), say("back")])
    run = rig.start()
    id = run.send("work")
    seen = run.until(TurnEnded)
    assert (seen[-1].cause, only(Receipt, seen), only(Said | Thought, seen)) == (cause, [Receipt(id)], [])
    run.stop()
    (rig.root / "over").touch()
    run = rig.start(resume=True)
    run.send("go on")
    assert run.until(TurnEnded)[-1] == TurnEnded("back")


@pytest.mark.parametrize(
    ("status", "cause"), [(400, None), (401, "login"), (402, "limit"), (429, "cooloff"), (500, "cooloff")]
)
def test_the_cause_of_an_error_with_an_api_key(rig, status, cause):
    ended = turn(rig, api_error(status))[-1]
    assert (str(status) in ended.error, ended.cause, ended.resets_at) == (True, cause, None)


@real_only
@pytest.mark.parametrize(
    ("message", "cause", "resets_at"),
    [
        ("prompt is too long: 300000 tokens > 200000 maximum", None, None),
        ("This organization has been disabled.", "login", None),
        ("Your credit balance is too low to access the Anthropic API.", "limit", None),
        (
            "You have reached your specified API usage limits. "
            "You will regain access on 2031-02-01 at 00:00 UTC.",
            "limit",
            datetime(2031, 2, 1, tzinfo=UTC).timestamp(),
        ),
    ],
    ids=["long prompt", "disabled", "credit", "cap"],
)
def test_a_400_is_told_apart_by_its_words(rig, message, cause, resets_at):
    ended = turn(rig, api_error(400, message))[-1]
    assert (bool(ended.error), ended.cause, ended.resets_at) == (True, cause, resets_at)


@real_only
def test_no_login_at_all(rig):
    rig.log_out()
    assert turn(rig)[-1].cause == "login"


@real_only
def test_a_subagent_that_dies_is_a_notice_and_no_progress(rig):
    delegate = tool("Agent", description="Look around", prompt="explore", run_in_background=False)
    rig.script(work=[delegate], explore=[api_error(500)])
    run = rig.start()
    run.send("work")
    seen = run.until(ToolEnded)
    assert only(Notice, seen)[-1].text.startswith("a subagent ended early (failed): ")
    assert only(Said | Thought, seen) == []


def test_auth_status_and_the_login_file(rig):
    def status():
        done = subprocess.run(
            [*rig.command, "auth", "status"], env=rig.env, cwd=rig.home, capture_output=True
        )
        fields = json.loads(done.stdout)
        return done.returncode, fields["loggedIn"], fields["authMethod"], fields.get("apiKeySource")

    assert status() == (0, True, "api_key", "ANTHROPIC_API_KEY")
    rig.log_out()
    account = {"accessToken": "dummy", "expiresAt": LATER * 1000, "scopes": ["user:inference"]}
    for moved in ({}, {"CLAUDE_CONFIG_DIR": str(rig.root / "config")}):
        rig.env |= moved
        assert status() == (1, False, "none", None)
        (file,) = DRIVER.login_files(rig.env)
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps({"claudeAiOauth": account}))
        assert status() == (0, True, "claude.ai", None)
    rig.env |= {"CLAUDE_CODE_OAUTH_TOKEN": "dummy-subscription-token", "ANTHROPIC_API_KEY": ""}
    assert status() == (0, True, "oauth_token", None)
    rig.env["ANTHROPIC_API_KEY"] = "dummy"
    assert status() == (0, True, "api_key", "ANTHROPIC_API_KEY")
