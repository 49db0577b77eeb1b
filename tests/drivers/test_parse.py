"""The Claude Code driver on lines and settings that the contract suite cannot bring about."""

import json
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from fleetd.config.settings import Allow, Profile
from fleetd.core.signals import Limits, Notice, Said, Thought, TurnEnded, Unparsed, Usage
from fleetd.drivers.base import RunSpec
from fleetd.protocol.types import Tokens, Window
from tests.drivers.damage import assert_storable, check_run
from tests.drivers.rig import DRIVER


def parse(**line):
    return list(DRIVER.parse(json.dumps(line), "/work"))


def request(**body):
    (asked,) = parse(type="control_request", request_id="R", request=body)
    return asked.request


def response(*answer):
    return json.loads(DRIVER.answer(*answer))["response"]


@pytest.mark.parametrize("line", ["warning: low disk", "42", '{"type":"other",', "[" * 9999], ids=len)
def test_what_is_not_a_json_object_is_unparsed(line):
    assert list(DRIVER.parse(line, "/work")) == [Unparsed(line)]


def test_unknown_types_heartbeats_and_other_replies_mean_nothing():
    assert parse(type="novelty") == parse(type="system", subtype="novelty") == parse() == []
    assert parse(type="tool_progress", tool_use_id="T", heartbeat=True) == []
    assert parse(type="control_response", response={"response": {"behavior": "allow"}}) == []


def test_half_a_surrogate_pair_is_not_kept_in_unparsed_text():
    assert list(DRIVER.parse("cut \udcff", "/work")) == [Unparsed("cut ?")]


@pytest.mark.parametrize(
    "totals",
    [
        {"total_cost_usd": None},
        {"total_cost_usd": -1},
        {"modelUsage": {"large": {"inputTokens": 2**64}}},
        {"modelUsage": {name: {"inputTokens": 2**63 - 1} for name in ("large", "small")}},
    ],
)
def test_senseless_totals_are_left_out_and_the_turn_still_ends(totals):
    assert parse(type="result", result="hi", **totals) == [TurnEnded("hi")]


def test_costs_cannot_add_up_to_infinity():
    check_run(json.dumps({"type": "result", "total_cost_usd": usd}) for usd in (1.7e308, 0, 1.7e308))


def test_a_question_with_a_huge_number_is_stored_and_answered():
    asked = request(subtype="can_use_tool", tool_name="AskUserQuestion", input={"header": 2**64})
    assert_storable(asked)
    assert response(asked, True, "yes")["response"]["updatedInput"]["header"] == 2**64


@pytest.mark.parametrize("overage", [True, False])
def test_a_spent_window_is_not_reached_until_a_request_is_refused(overage):
    info = {"status": "rejected", "isUsingOverage": overage, "rateLimitType": "seven_day", "utilization": 1}
    assert parse(type="rate_limit_event", rate_limit_info=info) == [Limits((Window("seven_day", 1, None),))]


def test_a_reset_time_that_is_no_date_is_unknown():
    info = {"rateLimitType": "five_hour", "resetsAt": 1e300}
    assert parse(type="rate_limit_event", rate_limit_info=info) == [
        Limits((Window("five_hour", None, None),))
    ]


def test_a_dropped_connection_passes_by_itself():
    assert parse(type="result", is_error=True, api_error="connection_failed")[-1].cause == "cooloff"


def test_only_a_subagents_early_end_is_a_notice():
    def ended(id, status):
        return parse(type="system", subtype="task_notification", task_id=id, status=status, summary="Look")

    assert ended("a83", "stopped") == [Notice("a subagent ended early (stopped): Look")]
    assert ended("a83", "completed") == ended("b83", "failed") == []


def test_half_a_surrogate_pair_does_not_lose_the_line():
    assert parse(type="result", result="cut \ud83d")[-1] == TurnEnded("cut ?")


def test_thinking_and_a_subagents_words_are_progress_with_nothing_to_show():
    message = {"content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "hello"}]}
    assert parse(type="assistant", message=message) == [Thought(), Said("hello")]
    assert parse(type="assistant", message=message, parent_tool_use_id="T") == [Thought(), Thought()]


def test_usage_sums_all_models_and_an_error_keeps_its_text():
    models = {"large": {"inputTokens": 1, "outputTokens": 2}, "small": {"inputTokens": 10}}
    seen = parse(type="result", is_error=True, errors=["over budget"], total_cost_usd=1.5, modelUsage=models)
    assert seen == [Usage(1.5, Tokens(11, 2)), TurnEnded("", "over budget")]


def test_a_retry_is_a_notice():
    seen = parse(type="system", subtype="api_retry", attempt=1, max_retries=10, error="overloaded")
    assert seen == [Notice("the model's API failed (overloaded); retry 1 of 10")]


@pytest.mark.parametrize(
    ("tool", "input", "text", "rule"),
    [
        ("Bash", {"command": "make\nrm x", "description": "Build"}, "run: make\nrm x", "Bash(make\nrm x)"),
        (
            "Write",
            {"file_path": "/work/.mcp.json", "content": "{}"},
            "write .mcp.json:\n{}",
            "Write(.mcp.json)",
        ),
        ("Read", {"file_path": "/work/../etc/x"}, "read /etc/x", "Read(/etc/x)"),
        ("Read", {"file_path": "/work-2/x"}, "read /work-2/x", "Read(/work-2/x)"),
        (
            "Edit",
            {"file_path": "/x", "old_string": "a", "new_string": "b"},
            "edit /x, replacing:\na\nwith:\nb",
            "Edit(/x)",
        ),
        (
            "WebFetch",
            {"url": "https://a.test/", "prompt": "Sum up"},
            "fetch https://a.test/",
            "WebFetch(https://a.test/)",
        ),
        (
            "mcp__db__run",
            {"sql": "drop"},
            'use mcp__db__run: {"sql": "drop"}',
            'mcp__db__run({"sql": "drop"})',
        ),
    ],
)
def test_a_permission_shows_all_that_it_allows(tool, input, text, rule):
    asked = request(subtype="can_use_tool", tool_name=tool, input=input)
    assert (asked.kind, asked.text, asked.rule) == ("permission", text, rule)
    assert response(asked, False, "too risky")["response"] == {"behavior": "deny", "message": "too risky"}


def test_a_request_of_an_unknown_kind_is_shown_and_then_declined():
    asked = request(subtype="elicitation", input=None)
    assert "elicitation" in asked.text
    assert response(asked, True, "yes")["subtype"] == "error"


@pytest.mark.parametrize(
    ("name", "passed"),
    [
        *((name, True) for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_USE_BEDROCK")),
        *((name, False) for name in ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "AWS_SECRET_ACCESS_KEY")),
        *((name, False) for name in ("GOOGLE_APPLICATION_CREDENTIALS", "ANTHROPIC_ADMIN_KEY")),
    ],
)
def test_provider_variables(name, passed):
    assert any(fnmatchcase(name, pattern) for pattern in DRIVER.provider_env) == passed


@pytest.mark.parametrize(
    ("permissions", "mode", "sockets"),
    [("guarded", "acceptEdits", ["/db/s"]), ("auto", "auto", ["/db/s"]), ("skip", "bypassPermissions", None)],
)
def test_modes_and_that_no_allowed_socket_opens_a_hidden_one(permissions, mode, sockets):
    spec = RunSpec(
        profile=Profile(permissions=permissions),
        session="S",
        resume=False,
        worktree=Path("/work"),
        git_dir=Path("/own.git"),
        sandbox=True,
        allow=Allow(sockets=("/db/s", "/fleet", "/fleet/fleetd.sock")),
        caches=(),
        unreadable=(),
        hidden=(Path("/fleet/fleetd.sock"),),
        trust_repo=True,
    )
    words = DRIVER.arguments(spec)
    settings = json.loads(words[words.index("--settings") + 1])
    assert words[words.index("--permission-mode") + 1] == mode
    assert settings["sandbox"].get("network", {}).get("allowUnixSockets") == sockets
