"""The table of commands, each imported only when it is used, and the layout of their help."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from fleetctl.output import write
from fleetd import __version__

# Line in the help -> command -> its module in `fleetctl.commands`.
TOPICS = {
    "Find issues, put agents on them, order them.": {"issues": "issues", "launch": "launch", "bump": "runs"},
    "See what agents are doing, and who needs you.": {"status": "status", "watch": "watch", "wait": "wait"},
    "Read what agents said, changed and spent.": {"logs": "logs", "diff": "diff", "usage": "usage"},
    "Talk to an agent, or pass on others' comments.": {"message": "message", "forward": "forward"},
    "Answer a tool call, push or launch that waits.": {"approve": "answer", "deny": "answer"},
    "Merge a pull request, or leave it to a person.": {"merge": "pulls", "hold": "pulls"},
    "End or rerun agents, or hold the whole fleet.": {
        "stop": "runs",
        "restart": "runs",
        "pause": "pause",
        "resume": "pause",
    },
    "Remove what agents left, or bring it back.": {"cleanup": "cleanup", "restore": "cleanup"},
    "Set up checkouts, prompts and settings.": {"repo": "repo", "templates": "templates", "config": "config"},
    "Run the daemon, on demand or as a service.": {"daemon": "daemon", "service": "service"},
    "Check the set-up, and monitor the fleet.": {
        "doctor": "doctor",
        "health": "monitor",
        "metrics": "monitor",
    },
}
_MODULES = {name: module for topic in TOPICS.values() for name, module in topic.items()}
_PLAIN: dict[str, Any] = {
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}


class _Coercion:
    """Typer converts every value with pydantic, whose import would double the time of a command.

    Values that are plainly right need none of it, so only the rest is handed on, to be converted or refused.
    """

    def coerce(self, value: Any, param: Any, ctx: typer.Context) -> Any:
        if value is None or isinstance(value, bool):
            return value
        kind = param.type_descriptor
        if kind.item_type is str or (kind.is_variadic and set(value) <= set(kind.choices or ())):
            return value if isinstance(value, str) else list(value)
        if kind.annotation is int and (param.min, param.max) == (0, None) and value.isdecimal():
            return int(value)
        return type(param).get_runtime_param(param).coerce(value, param=param, ctx=ctx)


def _spelling(option: Any) -> str:
    names = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    return f"{names} {option.metavar or ''}".strip()


class _Common:
    """What commands and groups share. A docstring is the help, and may end with "Examples:"."""

    def get_params(self, ctx: Any) -> list[Any]:
        params: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for param in params:
            param.get_runtime_param = _Coercion
        return params

    def sections(self, ctx: Any) -> dict[str, list[tuple[str, str]]]:
        params = [param for param in self.get_params(ctx) if param.name != "help"]
        arguments = [param for param in params if param.param_type_name == "argument"]
        return {
            "Arguments": [(param.metavar, param.help) for param in arguments],
            "Options": [(_spelling(param), param.help) for param in params if param not in arguments],
        }

    def format_help(self, ctx: Any, formatter: Any) -> None:
        text, _, examples = inspect.cleandoc(ctx.command.help).partition("Examples:\n")
        usage = " ".join(ctx.command.collect_usage_pieces(ctx))
        formatter.write_usage(ctx.command_path, usage.replace("{", "").replace("}", ""))
        formatter.write_paragraph()
        formatter.write_text(text)
        for heading, rows in self.sections(ctx).items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
        if examples:
            formatter.write(f"\nExamples:\n{examples}\n")


class _Command(_Common, TyperCommand):
    pass


class _Group(_Common, TyperGroup):
    default: str | None = None

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing and self.default and args in ([], ["--json"]):
            args = [self.default, *args]
        return super().parse_args(ctx, args if args or ctx.resilient_parsing else ["--help"])

    def sections(self, ctx: Any) -> dict[str, list[tuple[str, str]]]:
        if ctx.parent:
            rows = [
                (name.ljust(7), command.get_short_help_str(80)) for name, command in self.commands.items()
            ]
        else:
            rows = [(", ".join(names), line) for line, names in TOPICS.items()]
        return {"Commands": rows} | super().sections(ctx)


class _Commands(Mapping[str, Any]):
    """A command is the function of its name. If its module has `SUBCOMMANDS`, it is a group of those.

    A group with no subcommand runs the module's `DEFAULT`, if it has one.
    """

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)

    def __getitem__(self, name: str) -> Any:
        module = import_module(f"fleetctl.commands.{_MODULES[name]}")
        subcommands: dict[str, Callable[..., None]] = getattr(module, "SUBCOMMANDS", {})
        app = typer.Typer(name=name, cls=_Group, add_completion=False, **_PLAIN)
        if subcommands:
            app.callback()(getattr(module, name))
        for word, function in (subcommands or {name: getattr(module, name)}).items():
            app.command(word, cls=_Command)(function)
        command = typer.main.get_command(app)
        if isinstance(command, _Group):
            command.default = getattr(module, "DEFAULT", None)
        return command


def _fleetctl(
    ctx: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Run coding agents on GitHub issues, and see each through to a merge.

    Examples:
      fleetctl launch acme/api#412
    """
    if version:
        write(f"fleetctl {__version__}\n")
        raise typer.Exit
    if not ctx.invoked_subcommand:
        ctx.fail("Missing command.")


def build() -> Any:
    app = typer.Typer(cls=_Group, callback=_fleetctl, invoke_without_command=True, **_PLAIN)
    root: Any = typer.main.get_command(app)
    root.commands = _Commands()
    # Typer's own words take two lines, and the help must fit a screen.
    next(p for p in root.params if p.name == "show_completion").help = "Print its script instead."
    return root
