"""Claude Code's stream protocol."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from msgspec import DecodeError, Raw, Struct, field
from msgspec.json import Decoder, encode

from fleetd.core import signals
from fleetd.core.signals import Signal
from fleetd.drivers import claude_flags, claude_limits, claude_tools
from fleetd.drivers.base import RunSpec
from fleetd.protocol.types import Billing


class _Block(Struct, gc=False):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] | None = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None


class _Message(Struct, gc=False):
    content: list[_Block] | str


class _ErrorDetail(Struct):
    rate_limit_info: claude_limits.LimitInfo | None = None


class _Assistant(Struct, tag="assistant", gc=False):
    message: _Message
    parent_tool_use_id: str | None = None
    is_api_error_message: bool = False
    api_error: str | None = None
    api_error_params: _ErrorDetail | None = None

    def meaning(self, worktree: str) -> Sequence[Signal]:
        if self.api_error == "usage_limit_reached" and self.api_error_params:
            limit = self.api_error_params.rate_limit_info
            return (limit.refused(),) if limit else ()
        # The result that follows an API error repeats its text, as does a subagent's notification.
        if self.is_api_error_message or isinstance(self.message.content, str):
            return ()
        return [self._signal(block, worktree) for block in self.message.content]

    def _signal(self, block: _Block, worktree: str) -> Signal:
        if block.type == "text" and self.parent_tool_use_id is None:
            return signals.Said(block.text)
        if block.type == "tool_use":
            return signals.ToolStarted(
                block.id, claude_tools.summary(block.name, block.input or {}, worktree)
            )
        return signals.Thought()


class _User(Struct, tag="user", gc=False):
    message: _Message
    uuid: str = ""
    is_replay: bool = field(default=False, name="isReplay")

    def meaning(self, worktree: str) -> Sequence[Signal]:
        if self.is_replay:
            return (signals.Receipt(self.uuid),)
        if isinstance(self.message.content, str):
            return ()
        found: list[Signal] = []
        for block in self.message.content:
            if block.type == "tool_result":
                text = claude_tools.output(block.content)
                found.append(signals.ToolEnded(block.tool_use_id, text, bool(block.is_error)))
                found += map(signals.Notice, claude_tools.remedies(text))
        return found


class _System(Struct, tag="system"):
    subtype: str
    session_id: str = ""
    state: Any = None
    tasks: Sequence[Raw] = ()
    attempt: Any = None
    max_retries: Any = None
    error: Any = None
    tool_name: Any = None
    message: Any = None
    content: Any = None
    task_id: Any = None
    status: Any = None
    summary: Any = None
    key_source: Any = field(default=None, name="apiKeySource")

    def meaning(self, worktree: str) -> Sequence[Signal]:
        match self.subtype:
            case "init":
                return (signals.TurnStarted(self.session_id, self._billing()),)
            case "session_state_changed":
                return (signals.Engaged(self.state != "idle"),)
            case "background_tasks_changed":
                return (signals.Background(len(self.tasks)),)
            case "thinking_tokens" | "compact_boundary":
                return (signals.Thought(),)
            case "api_retry":
                retry = f"retry {self.attempt} of {self.max_retries}"
                return (signals.Notice(f"the model's API failed ({self.error}); {retry}"),)
            case "permission_denied":
                return (signals.Notice(f"{self.tool_name} was refused: {self.message}"),)
            case "informational" | "model_fallback":
                return (signals.Notice(str(self.content)),)
            # The first letter of a task's id is its kind: "a" for a subagent, "b" for a command.
            case "task_notification" if self.status != "completed" and str(self.task_id).startswith("a"):
                return (signals.Notice(f"a subagent ended early ({self.status}): {self.summary}"),)
        return ()

    def _billing(self) -> Billing:
        if not self.key_source:
            return "unknown"
        return "subscription" if self.key_source == "none" else "api"


class _RateLimit(Struct, tag="rate_limit_event"):
    rate_limit_info: claude_limits.LimitInfo

    def meaning(self, worktree: str) -> Sequence[Signal]:
        return self.rate_limit_info.reported()


class _Result(Struct, tag="result"):
    subtype: str = ""
    is_error: bool = False
    result: str | None = None
    errors: Sequence[str] = ()
    terminal_reason: str | None = None
    startup_failure_reason: str | None = None
    api_error: str | None = None
    api_error_status: int | None = None
    total_cost_usd: float | None = 0.0
    model_usage: dict[str, claude_limits.ModelUsage] = field(default_factory=dict, name="modelUsage")

    def meaning(self, worktree: str) -> Sequence[Signal]:
        if self.startup_failure_reason == "resume_target_not_found":
            return (signals.SessionLost(),)
        if self.terminal_reason in ("aborted_tools", "aborted_streaming"):
            ended = signals.TurnEnded("", interrupted=True)
        elif self.is_error:
            error = self.result or "; ".join(self.errors) or self.subtype or "error"
            cause = claude_limits.cause(self.api_error, self.api_error_status, error)
            ended = signals.TurnEnded("", error, cause=cause, resets_at=claude_limits.reset_time(error))
        else:
            ended = signals.TurnEnded(self.result or "")
        return (*claude_limits.usage(self.total_cost_usd, self.model_usage), ended)


class _ControlRequest(Struct, tag="control_request"):
    request_id: str
    request: dict[str, Any]

    def meaning(self, worktree: str) -> Sequence[Signal]:
        return (signals.Asked(claude_tools.request(self.request_id, self.request, worktree)),)


class _ControlCancel(Struct, tag="control_cancel_request"):
    request_id: str

    def meaning(self, worktree: str) -> Sequence[Signal]:
        return (signals.Withdrawn(self.request_id),)


class _Totals(Struct):
    total_cost_usd: float
    model_usage: dict[str, claude_limits.ModelUsage]


class _UsageReport(Struct):
    session: _Totals


class _UsageReply(Struct):
    response: _UsageReport


class _ControlResponse(Struct, tag="control_response"):
    """Only the reply to `ask_usage` has this shape."""

    response: _UsageReply

    def meaning(self, worktree: str) -> Sequence[Signal]:
        totals = self.response.response.session
        return claude_limits.usage(totals.total_cost_usd, totals.model_usage)


_Line = (
    _Assistant | _User | _System | _RateLimit | _Result | _ControlRequest | _ControlCancel | _ControlResponse
)
_LINE: Decoder[_Line] = Decoder(_Line)
_UNREADABLE = (DecodeError, ValueError, RecursionError)


def _second_look(line: str, worktree: str) -> Sequence[Signal]:
    """JavaScript writes half a surrogate pair where it cuts text short, and msgspec refuses the line."""
    with suppress(*_UNREADABLE):
        if isinstance(value := json.loads(line), dict):
            with suppress(*_UNREADABLE):
                whole = json.dumps(value, ensure_ascii=False).encode(errors="replace")
                return _LINE.decode(whole).meaning(worktree)
            return ()
    return (signals.Unparsed(line.encode(errors="replace").decode()),) if line.strip() else ()


def _line(**fields: object) -> bytes:
    return encode(fields) + b"\n"


def _control(subtype: str, **fields: object) -> bytes:
    return _line(type="control_request", request_id=uuid4(), request={"subtype": subtype, **fields})


class ClaudeDriver:
    provider_env: tuple[str, ...] = claude_flags.PROVIDER_ENV
    sandbox_programs: tuple[str, ...] = ("bwrap", "socat")
    placeholders: tuple[str, ...] = claude_flags.PLACEHOLDERS

    def login_files(self, env: Mapping[str, str]) -> list[Path]:
        # Not .claude.json, which every run rewrites.
        folder = env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude")
        return [Path(folder, ".credentials.json")]

    def is_metered(self, env: Mapping[str, str]) -> bool:
        return any(
            env[name] for name in env if name == "ANTHROPIC_AUTH_TOKEN" or name.startswith("CLAUDE_CODE_USE_")
        )

    def arguments(self, spec: RunSpec) -> list[str]:
        return claude_flags.arguments(spec)

    def environment(self, spec: RunSpec) -> dict[str, str]:
        return claude_flags.environment(spec)

    def parse(self, line: str, worktree: str) -> Sequence[Signal]:
        try:
            return _LINE.decode(line).meaning(worktree)
        except _UNREADABLE:
            return _second_look(line, worktree)

    def message(self, id: str, text: str) -> bytes:
        # `client_composed` keeps the text from being run as a /command or from inlining an @file.
        return _line(type="user", uuid=id, client_composed=True, message={"role": "user", "content": text})

    def answer(self, request: signals.Request, allow: bool, text: str) -> bytes:
        response: dict[str, object]
        if request.payload is None:
            response = {"subtype": "error", "error": "fleetd does not serve this request"}
        else:
            response = {"subtype": "success", "response": claude_tools.decision(request, allow, text)}
        return _line(type="control_response", response={"request_id": request.id, **response})

    def interrupt(self) -> bytes:
        return _control("interrupt")

    def ask_usage(self) -> bytes:
        return _control("get_usage", skip_behaviors=True)
