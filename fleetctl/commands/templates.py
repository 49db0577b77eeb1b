"""`templates`: read and reword what agents are told, with no daemon."""

import re
from difflib import get_close_matches
from typing import Annotated, Literal

import typer
from msgspec import Struct

from fleetctl import config_file
from fleetctl.exits import UsageError
from fleetctl.options import AsJson, canned_names
from fleetctl.output import (
    column_widths,
    is_terminal,
    one_line,
    say,
    shorten,
    table,
    write_json,
    write_lines,
    write_text,
)
from fleetd.config.load import load_config
from fleetd.config.templates import CANNED, COMMON_FIELDS, TEMPLATES, canned, template
from fleetd.protocol.errors import FleetError, nearest
from fleetd.protocol.places import find_places

_HEADER = ("NAME", "KIND", "SOURCE", "ABOUT")
_TYPO_LIKENESS = 0.8


class _Entry(Struct):
    name: str
    kind: Literal["daemon", "canned"]
    source: str
    when: str | None
    fields: tuple[str, ...]
    text: str


def _names(incomplete: str) -> list[str]:
    return [name for name in TEMPLATES if name.startswith(incomplete)] + canned_names(incomplete)


Name = Annotated[
    str, typer.Argument(metavar="NAME", help="As `fleetctl templates` lists it.", autocompletion=_names)
]


def templates() -> None:
    """Read and reword what agents are told.

    The daemon's messages are in the config's [templates] table, and the canned ones, for `message
    --template`, in [messages]. With no command, lists both.

    Examples:
      fleetctl templates
      fleetctl templates edit ci_failed
    """


def list_templates(as_json: AsJson = False) -> None:
    """List them, and say which are customised.

    Examples:
      fleetctl templates --json | jq -r '.[] | select(.kind == "canned").name'
    """
    entries = _entries()
    if as_json:
        write_json(entries)
        return
    rows = [[e.name, e.kind, e.source, one_line(e.when or e.text.strip())] for e in entries]
    if is_terminal():
        room = typer.get_terminal_size().columns - sum(
            size + 2 for size in column_widths([_HEADER, *rows])[:-1]
        )
        rows = [[*row[:-1], shorten(row[-1], room)] for row in rows]
    write_lines(table(rows, _HEADER))


def show(name: Name, as_json: AsJson = False) -> None:
    """Print the text in force.

    A terminal is also told the fields that it can use.

    Examples:
      fleetctl templates show ci_failed
    """
    entry = _find(name)
    if as_json:
        write_json(entry)
        return
    write_text(entry.text)
    if is_terminal():
        say("\nFields: " + " ".join("{{" + field + "}}" for field in entry.fields))


def edit(name: Name) -> None:
    """Reword one in your editor, or add a canned message.

    A new NAME makes a canned message. Your edit is checked before it is stored.

    Examples:
      fleetctl templates edit ci_failed
      fleetctl templates edit changelog
    """
    texts = {entry.name: entry.text for entry in reversed(_entries())}
    if name not in texts:
        if not re.fullmatch(r"\w[\w-]*", name):
            raise UsageError(f"{name!r} is not a name.\nUse letters, digits, - and _.")
        if meant := get_close_matches(name, texts, n=1, cutoff=_TYPO_LIKENESS):
            raise FleetError(
                f"there is no template {name!r}; did you mean {meant[0]}?\n"
                f"To add a canned message of this name, run `fleetctl config set messages.{name} TEXT`."
            )
    config_file.edit_template(_key(name), texts.get(name, ""))


def reset(name: Name) -> None:
    """Go back to the built-in text, or remove your own message.

    Examples:
      fleetctl templates reset ci_failed
    """
    # The config is not loaded first, since this template may be what is wrong with it.
    if not config_file.update(lambda text: config_file.with_value(text, _key(name), None)):
        say(f"{_find(name).name} was not customised.")
    else:
        say(f"{name} has its built-in text again." if name in TEMPLATES | CANNED else f"Removed {name}.")


def _key(name: str) -> list[str]:
    return ["templates" if name in TEMPLATES else "messages", name]


def _entries() -> list[_Entry]:
    config = load_config(find_places().config)

    def source(name: str, own: dict[str, str]) -> str:
        return "customised" if name in own else "built-in"

    return [
        _Entry(
            name, "daemon", source(name, config.templates), built.when, built.fields, template(config, name)
        )
        for name, built in TEMPLATES.items()
    ] + [
        _Entry(name, "canned", source(name, config.messages), None, COMMON_FIELDS, text)
        for name, text in canned(config).items()
    ]


def _find(name: str) -> _Entry:
    entries = _entries()
    if entry := next((entry for entry in entries if entry.name == name), None):
        return entry
    raise FleetError(f"there is no template {name!r}; {nearest(name, (entry.name for entry in entries))}.")


SUBCOMMANDS = {"list": list_templates, "show": show, "edit": edit, "reset": reset}
DEFAULT = "list"
