"""How Claude Code is started: its flags, and the settings of its sandbox."""

import json
from typing import Any

from fleetd.drivers.base import RunSpec

PROVIDER_ENV = ("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR")
PLACEHOLDERS = (
    ".bash_profile",
    ".bashrc",
    ".claude",
    ".gitconfig",
    ".gitmodules",
    ".idea",
    ".mcp.json",
    ".profile",
    ".ripgreprc",
    ".vscode",
    ".zprofile",
    ".zshrc",
)
_MODES = {"guarded": "acceptEdits", "auto": "auto", "skip": "bypassPermissions"}
_TOOLS_OFF = "ListAgents,SendMessage,CronCreate,CronDelete,CronList,ScheduleWakeup,EnterWorktree,ExitWorktree"


def arguments(spec: RunSpec) -> list[str]:
    options = {
        "--input-format": "stream-json",
        "--output-format": "stream-json",
        "--resume" if spec.resume else "--session-id": spec.session,
        "--permission-mode": _MODES[spec.profile.permissions],
        "--permission-prompt-tool": "stdio",
        "--disallowedTools": _TOOLS_OFF,
        "--settings": json.dumps(_settings(spec)),
        "--model": spec.profile.model,
        "--effort": spec.profile.effort,
        "--setting-sources": None if spec.trust_repo else "user",
    }
    flags = ["--print", "--verbose", "--replay-user-messages"]
    return flags + [word for name, value in options.items() if value for word in (name, value)]


def _settings(spec: RunSpec) -> dict[str, Any]:
    hidden = [str(path) for path in spec.hidden]
    return {
        "crossSessionInbound": "refuse",
        "sandbox": {
            "enabled": spec.sandbox and spec.profile.permissions != "skip",
            "failIfUnavailable": True,
            "autoAllowBashIfSandboxed": True,
            "filesystem": {"denyRead": hidden, "allowWrite": [*map(str, spec.writable), *spec.allow.paths]},
            "network": {"allowedDomains": spec.allow.hosts},
        },
    }
