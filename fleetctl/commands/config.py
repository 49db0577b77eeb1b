"""`config`: read and change the config file, with no daemon."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import msgspec
import tomlkit
import typer
from tomlkit.exceptions import TOMLKitError

from fleetctl import config_file
from fleetctl.exits import UsageError
from fleetctl.options import AsJson
from fleetctl.output import say, write_json, write_text
from fleetd.config.load import load_config, read_config_text
from fleetd.protocol.errors import FleetError, nearest
from fleetd.protocol.places import find_places

Key = Annotated[str, typer.Argument(metavar="KEY", help='Such as max_agents or repos."acme/api".setup.')]


def config() -> None:
    """Read and change the settings.

    These work on the file, with or without a daemon. A running one picks up each change.

    Examples:
      fleetctl config set max_agents 8
      fleetctl config edit
    """


def path(as_json: AsJson = False) -> None:
    """Print where the file is.

    Examples:
      cat "$(fleetctl config path)"
    """
    _write(str(find_places().config), as_json)


def show(as_json: AsJson = False) -> None:
    """Print every setting in force, defaults included.

    Examples:
      fleetctl config show --json | jq .profiles
    """
    _write(_in_force([]), as_json)


def get(key: Key, as_json: AsJson = False) -> None:
    """Print one setting, or one table of them.

    Examples:
      fleetctl config get repos.acme/api.publish
    """
    _write(_in_force(config_file.split_key(key)), as_json)


def set_value(
    key: Key,
    value: Annotated[str, typer.Argument(metavar="VALUE", help="Plain text, or a TOML value.")],
) -> None:
    """Change one setting.

    The result is checked first, and the file's comments stay.

    Examples:
      fleetctl config set repos.acme/api.setup "npm ci"
      fleetctl config set repos.acme/api.copy '[".env"]'
    """
    parts = config_file.split_key(key)
    try:
        (key + value).encode()
    except UnicodeEncodeError as error:
        raise UsageError("an argument is not valid UTF-8, so nothing was changed.") from error
    # `true` is a flag to one setting and a shell command to another, so the config decides.
    readings = [config_file.toml_string(value)]
    with suppress(TOMLKitError):
        readings.insert(0, tomlkit.value(value))
    refusals = []
    for reading in readings:
        try:
            config_file.update(partial(config_file.with_value, parts=parts, value=reading))
            return
        except FleetError as error:
            refusals.append(error)
    raise refusals[0]


def unset(key: Key) -> None:
    """Put a setting back to its default.

    Examples:
      fleetctl config unset max_agents
    """
    parts = config_file.split_key(key)
    if not config_file.update(lambda text: config_file.with_value(text, parts, None)):
        # Nothing was removed, which is an error if the key is misspelt.
        _in_force(parts)
        say(f"{key} was not set.")


def edit() -> None:
    """Open the file in your editor.

    Your edit is checked before it replaces the file. One that is refused is kept, and you are told where.

    Examples:
      EDITOR=nano fleetctl config edit
    """
    start = read_config_text(find_places().config)

    def store(text: str, edited: str) -> str:
        if text != start:
            raise FleetError("the config was changed while you were editing it.")
        return edited

    config_file.edit(start, ".toml", store)


def check(as_json: AsJson = False) -> None:
    """Check the file.

    Examples:
      fleetctl config check
    """
    file = find_places().config
    try:
        load_config(file)
    except FleetError as error:
        if as_json:
            write_json({"path": str(file), "error": str(error)})
        raise
    if as_json:
        write_json({"path": str(file), "error": None})
    else:
        say(f"{file} is valid." if file.exists() else f"{file} does not exist, so the defaults hold.")


def _in_force(parts: list[str]) -> Any:
    settings = load_config(find_places().config)
    value: Any = settings
    if parts[:1] == ["repos"] and len(parts) > 1:
        value, parts = settings.repo(parts[1]), parts[2:]
    value = msgspec.to_builtins(value, enc_hook=str)
    for part in parts:
        known = list(value) if isinstance(value, dict) else []
        if part not in known:
            hint = f"; {nearest(part, known)}" if known else ""
            raise FleetError(f"unknown key {part}{hint}.\nRun `fleetctl config show` to see them all.")
        value = value[part]
    return value


def _write(value: Any, as_json: bool) -> None:
    if as_json:
        write_json(value)
    elif isinstance(value, dict):
        write_text(tomlkit.dumps(_without_blanks(value)))
    elif value is not None:
        write_text(value if isinstance(value, str) else tomlkit.item(value).as_string())


def _without_blanks(table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null, and empty tables are only noise."""
    return {
        key: _without_blanks(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value not in (None, {})
    }


SUBCOMMANDS = {
    "path": path,
    "show": show,
    "get": get,
    "set": set_value,
    "unset": unset,
    "edit": edit,
    "check": check,
}
