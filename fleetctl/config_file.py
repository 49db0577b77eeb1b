"""Changing the config file: comments stay, nothing unchecked is written, and no edit is lost."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
import typer
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from fleetctl.exits import UsageError
from fleetctl.output import can_prompt, say
from fleetd.config.load import parse_config, read_config_text
from fleetd.config.settings import RepoSettings
from fleetd.protocol.errors import FleetError
from fleetd.protocol.places import find_places

_PART = r""""[^"]+"|'[^']+'|[^."']+"""


def split_key(key: str) -> list[str]:
    """Quotes around a repository are optional, since a shell removes them."""
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", key):
        raise UsageError(f'{key!r} is not a key.\nWrite one like max_agents or repos."acme/api".setup.')
    parts = [part[1:-1] if part[0] in "\"'" else part for part in re.findall(_PART, key)]
    if parts[0] == "repos":
        # The name ends where a setting begins, so it may hold dots: repos.acme/api.js.setup.
        end = next((n for n in range(2, len(parts)) if parts[n] in RepoSettings.__struct_fields__), 2)
        if len(parts) > 1:
            parts[1:end] = [".".join(parts[1:end])]
    return parts


def with_value(text: str, parts: list[str], value: object) -> str:
    """The file's text with a key set, or, for None, removed."""
    try:
        document = tomlkit.parse(text)
    except TOMLKitError as error:
        raise FleetError(f"the config is not valid TOML: {error}.\nRun `fleetctl config edit`.") from error
    if parts[0] == "repos" and len(parts) > 1 and isinstance(repos := document.get("repos"), dict):
        spelled = next((name for name in repos if name.lower() == parts[1].lower()), parts[1])
        parts = ["repos", spelled, *parts[2:]]
    table: Any = document
    for depth, part in enumerate(parts[:-1], start=2):
        if part not in table:
            if value is None:
                return text
            inline = isinstance(table, InlineTable)
            table[part] = tomlkit.inline_table() if inline else tomlkit.table(depth < len(parts))
        table = table[part]
        if not isinstance(table, MutableMapping):
            raise FleetError(
                f"{part} is a value, so it has no keys.\nRun `fleetctl config show` to see them."
            )
    if value is None:
        table.pop(parts[-1], None)
    else:
        table[parts[-1]] = value
    return tomlkit.dumps(document)


def toml_string(text: str) -> object:
    """Lines stay lines in the file, unless reading them back would lose a carriage return."""
    return tomlkit.string(text, multiline="\n" in text and "\r" not in text)


def update(change: Callable[[str], str]) -> bool:
    """Replace the file's text with `change(text)`, if that is a valid config. Return whether it differs."""
    path = find_places().config.resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        # The file is replaced, so only its directory can carry the lock that orders two writers.
        fcntl.flock(directory, fcntl.LOCK_EX)
        old = read_config_text(path)
        new = change(old)
        if new != old:
            parse_config(new)
            _replace(path, new)
        return new != old
    finally:
        os.close(directory)


def _replace(path: Path, text: str) -> None:
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(descriptor)
        if path.exists():
            shutil.copymode(path, name)
        os.replace(name, path)
    finally:
        Path(name).unlink(missing_ok=True)


def edit_template(parts: list[str], start: str) -> None:
    """Let the operator edit `start`, and store the result under a key."""
    edit(start, ".md", lambda text, edited: with_value(text, parts, toml_string(edited)))


def edit(start: str, suffix: str, apply: Callable[[str, str], str]) -> None:
    """Let the operator edit `start`, and store `apply(the file's text, the edited text)` as the config."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or (can_prompt() and "vi")
    if not editor:
        raise UsageError("there is no terminal for an editor.\nUse `fleetctl config set`, or set EDITOR.")
    with tempfile.NamedTemporaryFile(prefix="fleetd-", suffix=suffix, delete=False) as file:
        file.write(start.encode())
    draft = Path(file.name)
    while True:
        try:
            if code := subprocess.call(["sh", "-c", f'{editor} "$1"', "sh", draft]):
                raise FleetError(f"the editor `{editor}` exited with code {code}.")
            changed = draft.read_bytes() != start.encode() and update(
                lambda text: apply(text, read_config_text(draft))
            )
            break
        except (FleetError, OSError) as error:
            if not draft.exists() or draft.read_bytes() == start.encode():
                draft.unlink(missing_ok=True)
                raise
            refusal = f"{error}\nThe config is unchanged, and your edit is kept in {draft}."
            if not can_prompt():
                raise FleetError(refusal) from error
            say(refusal, "error")
            if not typer.confirm("Edit it again?", default=True, err=True):
                raise typer.Abort from error
    draft.unlink()
    say(f"Saved {find_places().config}." if changed else "Nothing changed.")
