"""Read the config file, and refuse whatever in it is unknown or wrong."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import msgspec

from fleetd.config import templates
from fleetd.config.settings import Allow, Config, Duration, GitHubSettings, Profile, RepoSettings, Section
from fleetd.protocol.errors import FleetError, nearest
from fleetd.protocol.refs import parse_repo

MAX_CONFIG_BYTES = 1024 * 1024

Key = tuple[str, ...]

_TABLES: dict[str, type[Section]] = {
    "at the top, before any table": Config,
    "in [github]": GitHubSettings,
    "in [profiles.NAME]": Profile,
    'in [repos."org/repo"]': RepoSettings,
}


def load_config(path: Path) -> Config:
    text = read_config_text(path)
    try:
        return parse_config(text)
    except FleetError as error:
        raise FleetError(f"{path}: {error}") from None


def read_config_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise FleetError(f"{path} is over the limit of {MAX_CONFIG_BYTES} bytes for a config")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        raise FleetError(f"{path} is not UTF-8 (at byte {error.start}); save it as UTF-8") from None
    except OSError as error:
        raise FleetError(f"cannot read {path}: {error.strerror}") from None


def parse_config(text: str) -> Config:
    try:
        config: Config = _section(Config, tomllib.loads(text), ())
    except tomllib.TOMLDecodeError as error:
        raise FleetError(f"not valid TOML: {error}") from None
    config = msgspec.structs.replace(
        config, profiles={"claude": Profile(), **config.profiles}, repos=_by_repo_name(config.repos)
    )
    _check(config)
    return config


def _show(key: Key) -> str:
    return ".".join(part if re.fullmatch(r"[\w-]+", part) else f'"{part}"' for part in key)


def _refuse(key: Key, why: object) -> FleetError:
    return FleetError(f"bad value for {_show(key)}: {why}")


def _one_of(key: Key, value: object, choices: Iterable[str]) -> None:
    if value not in (choices := list(choices)):
        raise _refuse(key, f"{value!r} is not one of {', '.join(choices)}; {nearest(str(value), choices)}")


def _table(value: object, key: Key) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _refuse(key, f"expected a table, such as [{_show(key)}]")
    return value


def _section(kind: type[Section], value: object, key: Key) -> Any:
    """msgspec could convert it all at once, but would name neither a table's key nor the nearest one."""
    plain, constrained = get_type_hints(kind), get_type_hints(kind, include_extras=True)
    fields = {}
    for name, item in _table(value, key).items():
        if name not in plain:
            raise FleetError(f"unknown key {_show((*key, name))}; {_hint(name, plain)}")
        fields[name] = _value(plain[name], constrained[name], item, (*key, name))
    return kind(**fields)


def _hint(name: str, keys: Iterable[str]) -> str:
    homes = [table for table, kind in _TABLES.items() if name in kind.__struct_fields__]
    return f"it belongs {' or '.join(homes)}" if homes else nearest(name, keys)


def _value(plain: Any, constrained: Any, value: object, key: Key) -> Any:
    if plain is Allow and isinstance(value, list):
        return Allow.from_list(_value(None, list[str], value, key))
    if isinstance(plain, type) and issubclass(plain, Section):
        return _section(plain, value, key)
    if get_origin(plain) is dict:
        inner = get_args(plain)[1]
        return {name: _value(inner, inner, item, (*key, name)) for name, item in _table(value, key).items()}
    if get_origin(plain) is Literal:
        _one_of(key, value, get_args(plain))
    if get_origin(plain) is tuple and isinstance(value, str):
        raise _refuse(key, f'expected a list, such as ["{value}"]')
    if get_origin(plain) is tuple and isinstance(value, list):
        for item in value:
            _value(get_args(plain)[0], get_args(plain)[0], item, key)
    try:
        return msgspec.convert(value, constrained, dec_hook=lambda _, raw: Duration(raw))
    except msgspec.ValidationError as error:
        raise _refuse(key, error) from None


def _by_repo_name(repos: dict[str, RepoSettings]) -> dict[str, RepoSettings]:
    named = {}
    for key, settings in repos.items():
        if not (repo := parse_repo(key)):
            raise FleetError(f'{_show(("repos", key))} is not a repository; write [repos."org/repo"]')
        if repo.name.lower() in named:
            raise FleetError(f"{repo.name} has two [repos] tables; merge them")
        named[repo.name.lower()] = settings
    return named


def _check(config: Config) -> None:
    _one_of(("default_profile",), config.default_profile, config.profiles)
    if not re.fullmatch(r"https?://[^/@\s]+(/\S*)?", config.github.api_url):
        raise _refuse(("github", "api_url"), "expected a URL such as https://HOST/api/v3, with no password")
    limits: dict[Key, Duration] = {
        ("github", name): getattr(config.github, name) for name in ("poll_interval", "ci_poll_interval")
    }
    for name in ("idle_after", "stuck_after", "tool_timeout", "launch_timeout", "retry_after"):
        limits[name,] = getattr(config, name)
    for name, text in config.templates.items():
        _one_of(("templates",), name, templates.TEMPLATES)
        _check_template(("templates", name), text, templates.TEMPLATES[name].fields)
    for name, text in config.messages.items():
        _check_template(("messages", name), text, templates.COMMON_FIELDS)
    for name, profile in config.profiles.items():
        _check_env(("profiles", name, "env"), profile.env)
        for field in ("limit_patterns", "cooloff_patterns"):
            for pattern in getattr(profile, field):
                _check_pattern(("profiles", name, field), pattern)
    for name, repo in config.repos.items():
        _check_env(("repos", name, "env"), repo.env)
        limits["repos", name, "setup_timeout"] = repo.setup_timeout
        _check_branch(("repos", name, "branch"), repo.branch)
        for host in repo.allow.hosts:
            if "/" in host:
                raise _refuse(
                    ("repos", name, "allow"), f"{host!r} is not a host; leave out the scheme and the path"
                )
        if repo.profile is not None:
            _one_of(("repos", name, "profile"), repo.profile, config.profiles)
        if repo.prompt is not None:
            _check_template(("repos", name, "prompt"), repo.prompt, templates.TEMPLATES["prompt"].fields)
    for key, limit in limits.items():
        if not limit.seconds:
            raise _refuse(key, "it must be more than zero")


def _check_pattern(key: Key, pattern: str) -> None:
    try:
        if re.search(pattern, ""):
            raise _refuse(key, f"{pattern!r} matches every error")
    except re.error as error:
        raise _refuse(key, f"{pattern!r} is not a regular expression: {error}") from None


def _check_branch(key: Key, pattern: str) -> None:
    _check_template(key, pattern, templates.BRANCH_FIELDS)
    name = templates.fill(pattern, dict.fromkeys(templates.BRANCH_FIELDS, "x"))
    if not re.fullmatch(r"\w[\w.+-]*(/\w[\w.+-]*)*", name) or re.search(r"\.\.|\.(lock)?(/|$)", name):
        raise _refuse(key, f"{pattern!r} does not give the name of a git branch")
    if {"name", "issue"}.isdisjoint(templates.fields_in(pattern)):
        raise _refuse(key, "it needs {{name}} or {{issue}}, so that each agent has its own")


def _check_env(key: Key, env: dict[str, str]) -> None:
    for name, text in env.items():
        if not name or "=" in name or "\0" in name + text:
            raise _refuse((*key, name), "no environment can hold this variable")
        _check_template((*key, name), text, templates.ENV_FIELDS)


def _check_template(key: Key, text: str, fields: tuple[str, ...]) -> None:
    for name in re.findall(r"(?<![{$])\{(\w+)\}(?!\})", text):
        if name in fields and not templates.fields_in(text):
            raise _refuse(key, f"a field takes two braces: write {{{{{name}}}}}")
    for name in templates.fields_in(text):
        _one_of(key, f"{{{{{name}}}}}", (f"{{{{{field}}}}}" for field in fields))
