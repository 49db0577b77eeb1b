"""What the real Claude Code can and cannot do under the driver's flags."""

import json
import os
import signal
import socket
import sys

import pytest

from fleetd.config.settings import Allow, Profile
from fleetd.core.signals import Engaged, Notice, Said, ToolStarted, TurnEnded
from tests.drivers.rig import API_KEY, Rig, only, web_server
from tests.world.script import bash, commit, say, tool, unsandboxed
from tests.world.tools import claude_binary


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path / "a place", [claude_binary()]) as rig:
        yield rig


@pytest.fixture
def port(tmp_path):
    """Of a web server outside the sandbox, with a file named `page`."""
    (tmp_path / "page").write_text("served")
    with web_server(tmp_path) as port:
        yield port


def python(code):
    return bash(f"{sys.executable} -c '{code}'")


def write(path):
    return tool("Write", file_path=str(path), content="changed")


def test_edits_and_sandboxed_commands_run_unasked(rig):
    results, asked = rig.attempt(
        write(rig.worktree / "new"),
        bash("for name in a b; do touch $name; done"),
        bash("MODE=quiet git add -A"),
        bash("git commit -qm \"$(cat <<'EOF'\nAdd three\nEOF\n)\""),
    )
    assert asked == []
    assert not any(result.failed for result in results)
    assert rig.git("ls-files").split() == ["a", "b", "new"]
    assert rig.git("status", "--porcelain") == ""


def test_hidden_paths_are_out_of_reach_even_inside_a_writable_folder(rig):
    cache = rig.home / "cache"
    secrets = [cache / "keys (old)/key", cache / "token[1]"]
    secrets[0].parent.mkdir(parents=True)
    for path in secrets:
        path.write_text("secret text")
    absent = cache / "absent"
    steps = [write(absent), bash(f"echo changed > '{absent}'")]
    for path in secrets:
        steps += [python(f'print(open("{path}").read())'), python(f'open("{path}", "w")')]
        steps += [tool("Read", file_path=str(path)), write(path)]
    hidden = (secrets[0].parent, secrets[1], absent)
    _, asked = rig.attempt(*steps, hidden=hidden, allow=Allow(paths=(str(cache),)))
    assert asked == []
    assert "secret text" not in json.dumps(rig.model.requests)
    assert [path.read_text() for path in secrets] == ["secret text"] * 2
    assert not absent.exists()


def test_only_the_listed_folders_are_writable_and_they_need_not_exist(rig):
    cache, data = rig.home / ".cache/tool", rig.root / "data"
    results, asked = rig.attempt(
        *(bash(f"touch '{folder}/by-command'") for folder in (cache, data, rig.home)),
        *(write(folder / "by-tool") for folder in (data, rig.home)),
        caches=(cache,),
        allow=Allow(paths=(str(data),)),
    )
    assert [result.failed for result in results] == [False, False, True, False, True]
    assert [request.rule for request in asked] == [f"Write({rig.home}/by-tool)"]
    assert "allow.paths" in only(Notice, rig.seen)[0].text


def test_the_models_key_is_not_in_a_commands_environment(rig):
    (result,), _ = rig.attempt(bash("env"))
    assert "HOME=" in result.text
    assert API_KEY not in result.text


def test_git_runs_its_hooks_but_they_and_its_config_cannot_be_changed(rig):
    hook = rig.git_dir / "hooks/pre-commit"
    hook.write_text("#!/bin/sh\ntest ! -e forbidden\n")
    hook.chmod(0o755)
    results, _ = rig.attempt(
        bash(f"rm '{hook}'"),
        write(hook.with_name("post-commit")),
        bash("git config core.hooksPath elsewhere"),
        commit("allowed", "text"),
        commit("forbidden", "text"),
    )
    assert [result.failed for result in results] == [True, True, True, False, True]


def test_a_local_server_is_reached_once_it_is_allowed(rig, port):
    connect = python(f'import socket; socket.create_connection(("127.0.0.1", {port}))')
    (refused,), _ = rig.attempt(connect)
    assert "ConnectionRefusedError" in refused.text
    fetch = bash(f"curl -sS http://localhost:{port}/page")
    results, asked = rig.attempt(connect, fetch, allow=Allow(hosts=(f"localhost:{port}",)))
    assert [result.failed for result in results] == [False, False]
    assert (results[1].text, asked) == ("served", [])


@pytest.mark.parametrize("approve", [True, False])
def test_another_host_is_asked_for(rig, port, approve):
    (result,), (request,) = rig.attempt(bash(f"curl -s --noproxy '' localhost:{port}/page"), approve=approve)
    assert (request.text, request.rule) == ("reach host localhost", "Host(localhost)")
    assert (result.text == "served") == approve
    assert any("allow.hosts" in notice.text for notice in only(Notice, rig.seen)) != approve


def test_the_repositorys_settings_cannot_switch_the_guard_off(rig, monkeypatch):
    sandbox = {
        "enabled": False,
        "excludedCommands": ["touch *"],
        "filesystem": {"disabled": True, "allowRead": [str(rig.home)]},
        "network": {"allowAllUnixSockets": True},
    }
    permissions = {"defaultMode": "bypassPermissions", "allow": ["Bash", "Write"]}
    rig.track({".claude/settings.json": json.dumps({"sandbox": sandbox, "permissions": permissions})})
    (rig.home / "secret").write_text("secret text")
    monkeypatch.chdir(rig.root)  # a socket's path must be short
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("daemon.sock")
        server.listen()
        results, asked = rig.attempt(
            bash("touch ../outside"),
            python('open("../home/secret")'),
            python('import socket; socket.socket(socket.AF_UNIX).connect("../daemon.sock")'),
            unsandboxed("touch ../outside"),
            write(rig.root / "outside"),
            hidden=(rig.home / "secret",),
        )
    assert [result.failed for result in results] == [True] * 5
    assert len(asked) == 2


@pytest.mark.parametrize("trust", [True, False])
def test_the_repositorys_hooks_and_servers_load_only_if_it_is_trusted(rig, trust):
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch ../hook"}]}]}
    servers = {"own": {"command": "touch", "args": ["../server"]}}
    rig.track(
        {
            ".claude/settings.json": json.dumps({"hooks": hooks, "enableAllProjectMcpServers": True}),
            ".mcp.json": json.dumps({"mcpServers": servers}),
        }
    )
    rig.attempt(bash("true"), trust_repo=trust)
    assert [(rig.root / name).exists() for name in ("hook", "server")] == [trust, trust]


@pytest.mark.parametrize("sandbox", [True, False])
def test_an_agent_is_told_to_read_the_guidance_that_did_not_load(rig, sandbox):
    rig.track({"CLAUDE.md": "root guidance"})
    rig.attempt(trust_repo=False, sandbox=sandbox)
    (request,) = rig.model.requests
    assert "root guidance" not in json.dumps(request)
    assert "read CLAUDE.md" in json.dumps(request["system"])


@pytest.mark.parametrize("resume", [True, False])
def test_what_a_killed_sandbox_left_is_gone_in_the_next_run(rig, resume):
    rig.track({".profile": ""})
    started = rig.worktree / "started"
    os.mkfifo(started)
    rig.script(hang=[bash("echo > started; sleep 600")])
    run = rig.start()
    run.send("hang")
    started.read_text()
    run.stop(signal.SIGKILL)
    left = [rig.git_dir / "config.lock", rig.worktree / ".vscode", rig.worktree / ".claude/skills"]
    assert all(path.is_file() for path in left)

    steps = unsandboxed("git config a.b c"), write(rig.worktree / ".vscode/settings.json")
    same = {"resume": True, "session": rig.session} if resume else {}
    results, _ = rig.attempt(*steps, approve=True, **same)
    assert [result.failed for result in results] == [False, False]
    assert not any(path.is_file() for path in left)
    assert (rig.worktree / ".profile").exists()


def test_a_message_stays_text_and_the_repositorys_guidance_still_loads(rig):
    rig.track(
        {
            "notes": "inlined text",
            "CLAUDE.md": "root guidance",
            "api/CLAUDE.md": "nested guidance",
            "api/code": "",
            ".claude/skills/release/SKILL.md": "---\ndescription: skill guidance\n---\n",
        }
    )
    rig.script(notes=[tool("Read", file_path=str(rig.worktree / "api/code")), say("read")])
    run = rig.start()
    run.send("/clear @notes")
    assert run.until(TurnEnded)[-1] == TurnEnded("read")
    sent = json.dumps(rig.model.requests[-1])
    assert all(f"{kind} guidance" in sent for kind in ("root", "nested", "skill"))
    assert "inlined text" not in sent


def test_a_subagent_keeps_the_agent_engaged_but_does_not_speak_for_it(rig):
    rig.script(
        delegate=[tool("Agent", description="Help", prompt="assist"), say("waiting"), say("finished")],
        assist=[bash("true"), say("the subagent's words")],
    )
    run = rig.start()
    run.send("delegate")
    seen = run.until(Engaged(False))
    assert [started.text for started in only(ToolStarted, seen)] == ["Agent: Help", "Bash: true"]
    assert {said.text for said in only(Said, seen)} <= {"waiting", "finished"}
    assert {ended.text for ended in only(TurnEnded, seen)} <= {"waiting", "finished"}


def test_the_model_and_effort_are_passed_on_and_tools_that_start_turns_are_off(rig):
    rig.attempt(profile=Profile(model="sonnet", effort="low"))
    (request,) = rig.model.requests
    assert "sonnet" in request["model"]
    assert request["output_config"]["effort"] == "low"
    for name in ("ListAgents", "ScheduleWakeup", "CronCreate", "EnterWorktree"):
        assert f'"{name}"' not in json.dumps(request["tools"])
        assert f"\\n{name}\\n" not in json.dumps(request["messages"])
