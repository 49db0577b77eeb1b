"""`health` and `metrics`: for cron and Prometheus, which must see a dead daemon and not revive it."""

from fleetctl.client import PROMPT_ANSWER_SECONDS, connect_without_starting
from fleetctl.exits import Exit, finish
from fleetctl.options import AsJson
from fleetctl.output import Cell, is_terminal, table, write, write_json, write_lines, write_text
from fleetd.protocol.methods import DAEMON_HEALTH, FLEET_METRICS, Method, R
from fleetd.protocol.types import Empty


def _ask(method: Method[Empty, R]) -> R:
    connection = connect_without_starting()
    return connection.call(method, Empty(), PROMPT_ANSWER_SECONDS)


def health(as_json: AsJson = False) -> None:
    """Say what is wrong, or nothing if all is well.

    Never starts the daemon. The exit code is 1 if a problem keeps the fleet from working, 5 if only agents
    need you, and 3 if the daemon does not answer.

    Examples:
      fleetctl health
      fleetctl health --json | jq -r '.needs_operator[]'
    """
    found = _ask(DAEMON_HEALTH)
    if as_json:
        write_json(found)
    else:
        rows: list[list[Cell]] = [[("problem", "red"), " ".join(text.split())] for text in found.problems]
        write_lines(table(rows + [[("needs you", "yellow"), name] for name in found.needs_operator]))
    finish([Exit.FAILED if found.problems else Exit.NEEDS_OPERATOR if found.needs_operator else Exit.DONE])


def metrics(as_json: AsJson = False) -> None:
    """Print figures in Prometheus's text form.

    Never starts the daemon: the exit code is 3 if none answers.

    Examples:
      fleetctl metrics > fleetd.new && mv fleetd.new fleetd.prom
    """
    found = _ask(FLEET_METRICS)
    if as_json:
        write_json(found)
    elif is_terminal():
        write_text(found.text)
    else:
        write(found.text)
