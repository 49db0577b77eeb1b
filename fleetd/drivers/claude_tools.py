"""Claude Code's tool calls, in words for the operator."""

import json
import os.path
from typing import Any

from msgspec import Struct, convert

from fleetd.core.signals import Request

Input = dict[str, Any]

_HOST = "SandboxNetworkAccess"
_FILE_VERBS = {"Read": "read", "Write": "write", "Edit": "edit", "NotebookEdit": "edit"}
_SUBJECTS = ("command", "pattern", "url", "query", "skill", "description")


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


def permission(tool: str, input: Input, worktree: str) -> tuple[str, str]:
    """What the agent "wants to" do, and the rule that stands for it."""
    if tool == "Bash":
        command = input.get("command")
        if input.get("dangerouslyDisableSandbox"):
            return f"run outside the sandbox: {command}", f"Unsandboxed({command})"
        return f"run: {command}", f"Bash({command})"
    if tool == _HOST:
        return f"reach host {input.get('host')}", f"Host({input.get('host')})"
    if tool in _FILE_VERBS:
        path = _path(input, worktree)
        return f"{_FILE_VERBS[tool]} {path}", f"{tool}({path})"
    everything = json.dumps(input, sort_keys=True, ensure_ascii=False)
    return f"use {tool}: {everything}", f"{tool}({everything})"


def questions(input: Input) -> str:
    lines = []
    for asked in _questions(input):
        options = (f"{o.label} ({o.description})" if o.description else o.label for o in asked.options)
        lines.append(f"{asked.question} [{' / '.join(options)}]")
    return "\n".join(lines)


def decision(request: Request, allow: bool, text: str) -> Input:
    if not allow:
        return {"behavior": "deny", "message": text or "The operator refused this."}
    if request.kind == "permission":
        return {"behavior": "allow"}
    answers = {asked.question: text for asked in _questions(request.payload)}
    return {"behavior": "allow", "updatedInput": {**request.payload, "answers": answers}}


def _questions(input: Input) -> list[_Question]:
    return convert(input.get("questions", []), list[_Question])


def _path(input: Input, worktree: str) -> str:
    path = input.get("file_path") or input.get("notebook_path")
    return os.path.normpath(str(path)).removeprefix(f"{worktree}/") if path else ""
