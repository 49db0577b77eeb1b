"""Run the real fleetd and fleetctl on a simulation: scripted agents, and a fake GitHub on this machine."""

import argparse
import os
import shutil
import signal
import sys

from tests.demo import operators, simulation
from tests.demo.stories import STORIES
from tests.world.tools import schema_path
from tests.world.world import World

_BEAT = 2.5
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_INTRO = f"""\
This is a simulation. fleetd, fleetctl and git are real. The agents, their costs,
GitHub, CI and the maintainer are scripted, and no account is used.
{len(STORIES)} issues of two repositories share {simulation.SLOTS} slots. fleetd merges in
acme/api, where auto_merge is on, and the maintainer in acme/web."""


def main():
    parser = argparse.ArgumentParser(prog="tests/demo/run", description=__doc__)
    parser.add_argument("--speed", type=float, default=1, metavar="N", help="run N times as fast")
    speed = parser.parse_args().speed
    if not 0.01 <= speed <= 100:
        parser.error("--speed must be between 0.01 and 100")
    if not shutil.which("git"):
        sys.exit("error: git is not on PATH. Install it, and run the demo again.")
    for number in _ENDINGS:
        signal.signal(number, _leave)
    print(_INTRO, file=sys.stderr)
    try:
        schema_path()
    except RuntimeError as error:
        sys.exit(f"error: the fake GitHub needs GitHub's published schema. {error}")
    try:
        _play(_BEAT / speed)
    except (BrokenPipeError, EOFError):
        # Python would complain on its way out of what it could not write.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _play(beat):
    operator = operators.person if sys.stdin.isatty() and sys.stdout.isatty() else operators.autopilot
    with World() as world, simulation.upstream(world.github, beat):
        try:
            print(f"All of it is in {world.root}, which goes when it ends.", file=sys.stderr)
            refs = simulation.stage(world, beat)
            world.start_daemon()
            operator(world, refs)
        finally:
            _shield()


def _leave(number, _frame):
    _shield()
    sys.exit(128 + number)


def _shield():
    """A second Ctrl-C must not cut the clean-up short."""
    for number in _ENDINGS:
        signal.signal(number, signal.SIG_IGN)


if __name__ == "__main__":
    main()
