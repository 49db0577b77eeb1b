"""How Claude Code is started: its flags, its variables and the settings of its sandbox."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from fleetd.drivers.base import RunSpec

_SECRETS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "ANTHROPIC_AWS_API_KEY"),
    *("AWS_BEARER_TOKEN_BEDROCK", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"),
)

# Not CLAUDE_*: that would take in the markers of a Claude Code session that started the daemon.
PROVIDER_ENV = (
    *_SECRETS,
    *("ANTHROPIC_*_MODEL", "ANTHROPIC_MODEL", "ANTHROPIC_*BASE_URL", "ANTHROPIC_BETAS", "CLAUDE_CONFIG_DIR"),
    *(
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLAUDE_CODE_SKIP_*_AUTH",
    ),
    *("AWS_REGION", "AWS_DEFAULT_REGION", "CLOUD_ML_REGION", "VERTEX_REGION_*"),
    *("ANTHROPIC_VERTEX_PROJECT_ID", "ANTHROPIC_FOUNDRY_RESOURCE"),
    *("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_MAX_RETRIES", "API_TIMEOUT_MS"),
)

PLACEHOLDERS = (
    *(".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc", ".gitconfig", ".gitmodules"),
    *(".claude", ".mcp.json", ".idea", ".vscode", ".ripgreprc"),
)

_MODES = {"guarded": "acceptEdits", "auto": "auto", "skip": "bypassPermissions"}

# These start turns that the daemon did not ask for, or leave the worktree or the permission mode.
_TOOLS_OFF = (
    *("ListAgents", "SendMessage", "CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "RemoteTrigger"),
    *("EnterWorktree", "ExitWorktree", "Agent(isolation:worktree)", "EnterPlanMode", "ExitPlanMode"),
)

_SANDBOX_GUIDE = """\
Your commands run in a sandbox. When it refuses something that you need, name the setting of this \
repository in fleetd's config that would permit it, which only the operator can change:
- `allow.paths` for writing outside the worktree ("Read-only file system").
- `allow.hosts` for a host. A server on this machine is listed with its port, as "localhost:5432"; \
otherwise localhost holds only what the same command started.
- `allow.sockets` for a Unix socket. This works on macOS only; on Linux use TCP.
Clients that ignore HTTP_PROXY reach no other machine, and private addresses need `no_proxy= NO_PROXY=`. \
To go on at once, run that one command with dangerouslyDisableSandbox, which asks the operator."""

# Leaving out the repository's settings leaves out its guidance too.
_READ_GUIDANCE = """\
This repository's CLAUDE.md files were not loaded for you. Before you start, read CLAUDE.md and \
.claude/CLAUDE.md if they exist, and later any CLAUDE.md in a folder that you work in."""


def arguments(spec: RunSpec) -> list[str]:
    # Excluded commands would run outside the sandbox unasked, and only managed settings can void the list.
    lock = {"sandbox": {"allowManagedExcludedCommandsOnly": True}}
    guides = {_SANDBOX_GUIDE: _sandboxed(spec), _READ_GUIDANCE: not spec.trust_repo}
    options = {
        "--input-format": "stream-json",
        "--output-format": "stream-json",
        "--resume" if spec.resume else "--session-id": spec.session,
        "--model": spec.profile.model,
        "--effort": spec.profile.effort,
        "--permission-mode": _MODES[spec.profile.permissions],
        "--permission-prompt-tool": "stdio",
        "--disallowedTools": ",".join(_TOOLS_OFF),
        "--setting-sources": not spec.trust_repo and "user",
        "--managed-settings": _sandboxed(spec) and json.dumps(lock),
        "--append-system-prompt": "\n\n".join(guide for guide, applies in guides.items() if applies),
        "--settings": json.dumps(_settings(spec)),
    }
    flags = ["--print", "--verbose", "--replay-user-messages"]
    return flags + [word for name, value in options.items() if value for word in (name, value)]


def environment(spec: RunSpec) -> dict[str, str]:
    # With a subscription, `get_usage` would otherwise wait for a request about the plan's limits.
    env = {"CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    if _sandboxed(spec) and (servers := _local_servers(spec)):
        env["CLAUDE_ENV_FILE"] = str(Path(__file__).with_name("claude_relay.sh"))
        env["FLEET_LOCAL_SERVERS"] = " ".join(servers.values())
    return env


def _sandboxed(spec: RunSpec) -> bool:
    return spec.sandbox and spec.profile.permissions != "skip"


def _local_servers(spec: RunSpec) -> dict[int, str]:
    found = (re.fullmatch(r"(?:localhost|127\.0\.0\.1):([0-9]+)", host) for host in spec.allow.hosts)
    return {int(match[1]): match[0] for match in found if match}


def _settings(spec: RunSpec) -> dict[str, Any]:
    settings: dict[str, Any] = {"crossSessionInbound": "refuse", "sandbox": {"enabled": False}}
    if spec.profile.permissions != "skip":
        settings["permissions"] = _permissions(spec)
    if _sandboxed(spec):
        writable = [*map(str, (*spec.caches, spec.git_dir)), *spec.allow.paths]
        settings["sandbox"] = _sandbox(spec, writable)
        # Not on compaction, when a background command may be using the sandbox's stand-ins.
        hook = {"type": "command", "command": _preparation(spec, writable)}
        settings["hooks"] = {"SessionStart": [{"matcher": "startup|resume", "hooks": [hook]}]}
    return settings


def _preparation(spec: RunSpec, writable: list[str]) -> str:
    # The sandbox leaves out a folder that does not exist, and nothing inside it can make one.
    make = ["mkdir", "-p", "--", *writable]
    # A killed run leaves its stand-ins, empty and read-only: they lock git's config and take folders' names.
    places = [spec.git_dir / "config.lock", *(spec.worktree / name for name in PLACEHOLDERS)]
    sweep = ["find", *map(str, places), "-maxdepth", "1", "-type", "f", "-empty", "-perm", "444", "-delete"]
    return f"exec 2>/dev/null; {shlex.join(make)}; {shlex.join(sweep)}; true"


def _permissions(spec: RunSpec) -> dict[str, list[str]]:
    """These bind the file tools, which run outside the sandbox."""
    # No Edit rule for `git_dir`: it would let the file tools write the hooks and config of git.
    allow = _rules("Read", *spec.caches, spec.git_dir, *spec.allow.paths) + _rules("Edit", *spec.allow.paths)
    allow += [f"WebFetch(domain:{host})" for host in spec.allow.hosts if ":" not in host]
    deny = _rules("Read", *spec.hidden, *spec.unreadable) + _rules("Edit", *spec.hidden)
    rules = {"allow": allow, "deny": deny}
    if spec.sandbox and spec.profile.permissions == "guarded":
        # `autoAllowBashIfSandboxed` alone still asks about loops, here-documents and `NAME=value command`.
        allow.append("Bash")
        rules["ask"] = ["Bash(dangerouslyDisableSandbox:true)"]
    return rules


def _rules(tool: str, *paths: Path | str) -> list[str]:
    """A rule holds a gitignore pattern, in which an absolute path starts with two slashes."""
    patterns = (re.sub(r"[\\*?\[\]]", r"\\\g<0>", str(path).rstrip("/")) for path in paths)
    return [f"{tool}(/{pattern}{below})" for pattern in patterns for below in ("", "/**")]


def _sandbox(spec: RunSpec, writable: list[str]) -> dict[str, Any]:
    """Switches are given even at their defaults, since these outrank the repository's own settings."""
    hidden = [str(path) for path in spec.hidden]
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "autoAllowBashIfSandboxed": True,
        "allowNestedUserNamespaces": False,
        "enableWeakerNestedSandbox": False,
        "enableWeakerNetworkIsolation": False,
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in _SECRETS]},
        "filesystem": {
            "disabled": False,
            "allowWrite": writable,
            "denyRead": [*hidden, *map(str, spec.unreadable)],
            "denyWrite": hidden,
        },
        "network": {
            "allowedDomains": spec.allow.hosts,
            # Linux can only open all sockets or none, and all would include Docker's.
            "allowAllUnixSockets": False,
            # The rest is read on macOS only.
            "allowUnixSockets": [path for path in spec.allow.sockets if not _exposes(path, spec)],
            "allowLocalPorts": list(_local_servers(spec)),
            "allowLocalBinding": True,
        },
    }


def _exposes(socket: str, spec: RunSpec) -> bool:
    secrets = (*spec.hidden, *spec.unreadable)
    return any(path.is_relative_to(socket) or Path(socket).is_relative_to(path) for path in secrets)
