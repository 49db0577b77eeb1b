"""`message`: talk to agents."""

import sys
from typing import Annotated

import typer

from fleetctl import follow
from fleetctl.client import TOO_LARGE, Connection, connect
from fleetctl.exits import Exit, UsageError, finish, report
from fleetctl.options import AGENT, AsJson, Timeout, canned_names
from fleetctl.outcomes import fell_short, sift
from fleetctl.output import say, table, write_json, write_lines, write_text
from fleetd.protocol import methods
from fleetd.protocol.errors import FleetError
from fleetd.protocol.types import ENDED, MessageView, Reply


def message(
    agent: Annotated[str | None, AGENT] = None,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="The message, or - for stdin.")] = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="In place of AGENT: every agent that has not ended.")
    ] = False,
    template: Annotated[
        str | None,
        typer.Option(
            "--template",
            metavar="NAME",
            help="A canned message; any TEXT follows it.",
            autocompletion=canned_names,
        ),
    ] = None,
    interrupt: Annotated[bool, typer.Option("--interrupt", help="End the current turn first.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the reply, and print it.")] = False,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Tell an agent something, or answer its question.

    The message is stored first, and wakes a parked agent. `fleetctl templates` lists the canned ones.

    Examples:
      fleetctl message api-412 "What is left to do?" --wait
      fleetctl message --all --template wrap-up
      fleetctl message --all - < announcement.md
    """
    words = [word for word in (agent, text) if word is not None]
    if template and len(words) == (0 if everyone else 1):
        words.append("")
    if len(words) != (1 if everyone else 2):
        raise UsageError("give an agent or --all, and then one quoted text or --template NAME.")
    if timeout is not None and not wait:
        raise UsageError("--timeout limits the wait for a reply, so it needs --wait.")
    body = _read_stdin() if words[-1] == "-" else words[-1]
    if not (template or body.strip()):
        raise UsageError("the message is empty, so nothing was sent.")
    deadline = follow.deadline_after(timeout)
    connection = connect()
    names = _live_agents(connection) if everyone else words[:1]
    calls = [methods.MessageParams(name, body, interrupt, template) for name in names]
    sent, codes = sift(connection.in_order(methods.AGENT_MESSAGE, calls))
    for stored in sent:
        if stored.note:
            say(f"{stored.agent} {stored.note}", "note")
    results: list[MessageView] | list[Reply] = sent
    if wait:
        connection.deadline = deadline
        results = _replies(connection, sent, codes, with_names=everyone, quiet=as_json)
    elif not as_json:
        write_lines(table([[stored.agent, f"message {stored.id} stored"] for stored in sent]))
    if as_json and (everyone or results):
        write_json(results if everyone else results[0])
    finish(codes)


def _read_stdin() -> str:
    data = sys.stdin.buffer.read(methods.MAX_REQUEST_BYTES + 1)
    if len(data) > methods.MAX_REQUEST_BYTES:
        raise FleetError(TOO_LARGE)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise UsageError("the text on stdin is not valid UTF-8, so nothing was sent.") from error


def _live_agents(connection: Connection) -> list[str]:
    views = connection.call(methods.AGENT_LIST, methods.ListParams())
    names = [view.name for view in views if view.state not in ENDED]
    if not names:
        say("There is no live agent, so nothing was sent.")
    return names


def _replies(
    connection: Connection, sent: list[MessageView], codes: list[Exit], with_names: bool, quiet: bool
) -> list[Reply]:
    replies = []
    calls = {stored.agent: methods.ReplyParams(stored.agent, stored.id) for stored in sent}
    for name, reply in follow.outcomes(connection, methods.AGENT_REPLY, calls):
        if isinstance(reply, FleetError):
            codes.append(report(reply))
            continue
        replies.append(reply)
        if reply.text is None:
            codes.append(fell_short(reply.agent))
        elif with_names and not quiet:
            write_lines(table([[(name, "bold"), line] for line in reply.text.strip().split("\n")]))
        elif not quiet:
            write_text(reply.text)
    return replies
