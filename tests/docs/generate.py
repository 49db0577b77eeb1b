"""Fill each `<!-- generated: NAME -->` block of a page from the code."""

import re
from pathlib import Path
from typing import get_args, get_origin, get_type_hints

import tomlkit
from msgspec import NODEFAULT, Struct, json
from msgspec.structs import fields

from fleetd.config import settings, templates
from fleetd.core.lifecycle import TABLE
from fleetd.protocol import types
from fleetd.protocol.events import AnyEvent
from fleetd.protocol.methods import METHODS

DOCS = Path(__file__).parents[2] / "docs"
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(head, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def config_keys():
    sections = {
        "Top level": settings.Config,
        "`[notify]`": settings.Notify,
        "`[retention]`": settings.Retention,
        "`[github]`": settings.GitHubSettings,
        "`[profiles.NAME]`": settings.Profile,
        '`[repos."org/repo"]`': settings.RepoSettings,
        '`[repos."org/repo".allow]`': settings.Allow,
    }
    return "\n".join(
        f"### {title}\n\n{table(['Key', 'Default', 'Meaning'], _keys(kind))}"
        for title, kind in sections.items()
    )


def _keys(kind):
    for name, hint in get_type_hints(kind, include_extras=True).items():
        if hasattr(hint, "__metadata__"):
            default = getattr(kind(), name)
            default = list(default) if default and isinstance(default, tuple) else default
            default = str(default) if isinstance(default, settings.Duration) else default
            shown = "" if default in (None, (), {}) else f"`{tomlkit.item(default).as_string()}`"
            yield f"`{name}`", shown, hint.__metadata__[-1].description


def template_names():
    rows = ((f"`{name}`", entry.when, code(entry.extra)) for name, entry in templates.TEMPLATES.items())
    return table(["Template", "When", "More fields"], rows)


def moves():
    rows = ((trigger.value, code(sources), f"`{target}`") for trigger, (sources, target) in TABLE.items())
    return table(["Move", "From", "To"], rows)


def _type(kind):
    if get_origin(kind) is list:
        return f"array of {_type(get_args(kind)[0])}"
    return "event" if kind == AnyEvent else kind.__name__ if isinstance(kind, type) else "object"


def _param(field):
    return f"`{field.name}`" + (
        "" if field.default is NODEFAULT else f" = `{json.encode(field.default).decode()}`"
    )


def methods():
    rows = (
        (f"`{m.name}`", ", ".join(map(_param, fields(m.params))), _type(m.result), m.doc)
        for m in METHODS.values()
    )
    return table(["Method", "Params", "Result", "What it does"], rows)


def _shape(name, kind, skip=()):
    names = (field.name for field in fields(kind) if field.name not in skip)
    return name, code(names), " ".join((kind.__doc__ or "").split())


def results():
    kinds = (k for k in vars(types).values() if isinstance(k, type) and Struct in k.__bases__)
    return table(["Type", "Fields", ""], (_shape(kind.__name__, kind) for kind in kinds))


def events():
    rows = (_shape(f"`{k.__struct_config__.tag}`", k, ("seq", "at", "agent")) for k in get_args(AnyEvent))
    return table(["Kind", "More fields", ""], rows)


def current(page):
    return _BLOCK.sub(lambda block: block[1] + globals()[block[2]]() + block[3], page.read_text())
