"""Exit codes, and the one place that maps errors to them."""

from collections.abc import Iterable
from enum import IntEnum

import typer

from fleetctl.output import say
from fleetd.protocol.errors import Code, FleetError


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    UNREACHABLE = 3
    NO_SUCH_AGENT = 4
    NEEDS_OPERATOR = 5
    TIMED_OUT = 124


class UsageError(FleetError):
    """The arguments make no sense."""


class TimedOut(FleetError):
    """The operator's `--timeout` ran out."""


_BY_CODE: dict[int, Exit] = {
    Code.INVALID_PARAMS: Exit.USAGE,
    Code.UNREACHABLE: Exit.UNREACHABLE,
    Code.NO_SUCH_AGENT: Exit.NO_SUCH_AGENT,
}


def report(error: Exception) -> Exit:
    """Print an error, and return its exit code."""
    if isinstance(error, typer.Abort):
        say("\nCancelled.")
        return Exit.FAILED
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        hint = f"\nRun `{context.command_path} --help` for usage." if context else ""
        say(error.format_message() + hint, "error")
        return Exit(error.exit_code)
    say(str(error), "error")
    if isinstance(error, UsageError):
        return Exit.USAGE
    if isinstance(error, TimedOut):
        return Exit.TIMED_OUT
    return _BY_CODE.get(error.code, Exit.FAILED) if isinstance(error, FleetError) else Exit.FAILED


def finish(codes: Iterable[Exit]) -> None:
    """End a command that acted on several agents, with the highest of their codes."""
    raise typer.Exit(max(codes, default=Exit.DONE))
