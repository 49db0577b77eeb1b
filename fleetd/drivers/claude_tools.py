"""Claude Code's tool calls, in words for the operator."""

import json
import os.path
from typing import Any, Literal

from msgspec import Struct, ValidationError, convert

from fleetd.core.signals import Request

Input = dict[str, Any]

_SUBJECTS = ("command", "pattern", "url", "query", "skill", "description")
_REMEDIES = {
    "Read-only file system": "if the sandbox refused that path, the repository's `allow.paths` permits it",
    "deny network-outbound": "the sandbox refused a host; the repository's `allow.hosts` permits it",
}


class _ToolUse(Struct):
    subtype: Literal["can_use_tool"]
    tool_name: str
    input: Input
    tool_use_id: str = ""


class _Option(Struct):
    label: str
    description: str = ""


class _Question(Struct):
    question: str
    options: list[_Option] = []


def summary(tool: str, input: Input, worktree: str) -> str:
    subject = _path(input, worktree) or next((input[key] for key in _SUBJECTS if key in input), "")
    return f"{tool}: {subject}" if subject else tool


def output(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return str(content or "")


def remedies(output: str) -> list[str]:
    return [remedy for sign, remedy in _REMEDIES.items() if sign in output]


def request(id: str, body: Input, worktree: str) -> Request:
    """One that cannot be served has no payload. It is still shown, since the agent waits for an answer."""
    try:
        use = convert(body, _ToolUse)
        if use.tool_name == "AskUserQuestion":
            text = "\n".join(map(_question_text, _questions(use.input)))
            # As text, since the model chooses its depth and the size of its numbers.
            return Request(id, "question", text, tool_id=use.tool_use_id, payload=json.dumps(use.input))
    except ValidationError:
        text = f"fleetd cannot serve Claude Code's {body.get('subtype')} request. Any answer declines it."
        return Request(id, "question", text)
    text, rule = _permission(use.tool_name, use.input, worktree)
    return Request(id, "permission", text, rule, use.tool_use_id, use.tool_name)


def decision(request: Request, allow: bool, text: str) -> Input:
    if not allow:
        return {"behavior": "deny", "message": text or "The operator refused this."}
    if request.kind == "permission":
        return {"behavior": "allow"}
    input = json.loads(request.payload)
    answers = {asked.question: text or "Use your own judgement." for asked in _questions(input)}
    return {"behavior": "allow", "updatedInput": {**input, "answers": answers}}


def _permission(tool: str, input: Input, worktree: str) -> tuple[str, str]:
    """What the agent "wants to" do, and the rule that stands for it."""
    path = _path(input, worktree)
    match tool, input:
        case "Bash", {"command": command} if input.get("dangerouslyDisableSandbox"):
            return f"run outside the sandbox: {command}", f"Unsandboxed({command})"
        case "Bash", {"command": command}:
            return f"run: {command}", f"Bash({command})"
        case "SandboxNetworkAccess", {"host": host}:
            return f"reach host {host}", f"Host({host})"
        case "WebFetch", {"url": url}:
            return f"fetch {url}", f"WebFetch({url})"
        case "Read", _:
            return f"read {path}", f"Read({path})"
        case "Write", {"content": content}:
            return f"write {path}:\n{content}", f"Write({path})"
        case "Edit", {"old_string": old, "new_string": new}:
            how = "replacing every" if input.get("replace_all") else "replacing"
            return f"edit {path}, {how}:\n{old}\nwith:\n{new}", f"Edit({path})"
    everything = json.dumps(input, sort_keys=True, ensure_ascii=False)
    if "command" in input:  # where the description is only the model's gloss
        input = {key: value for key, value in input.items() if key != "description"}
    exact = path or json.dumps(input, sort_keys=True, ensure_ascii=False)
    return f"use {tool}: {everything}", f"{tool}({exact})"


def _question_text(asked: _Question) -> str:
    options = (f"{o.label} ({o.description})" if o.description else o.label for o in asked.options)
    return f"{asked.question} [{' / '.join(options)}]"


def _questions(input: Input) -> list[_Question]:
    return convert(input.get("questions", []), list[_Question])


def _path(input: Input, worktree: str) -> str:
    path = input.get("file_path") or input.get("notebook_path")
    return os.path.normpath(str(path)).removeprefix(f"{worktree}/") if path else ""
