"""Who answers the agents: the person at the terminal, or else the demo itself."""

import os
import shlex
import subprocess
import sys

from tests.demo.stories import STORIES

_HINTS = """
This shell talks to the simulation. Try:

  fleetctl watch                  the live table; Ctrl-C comes back here
  fleetctl status api-398         one agent in full
  fleetctl approve api-398        allow a command outside the sandbox
  fleetctl message web-64 yes     answer a question
  fleetctl diff web-71            read the work on an outsider's issue
  fleetctl approve web-71         and let it be pushed
  fleetctl logs api-377           it crashes, and is resumed
  fleetctl logs api-412           red CI, the fix, and the merge
  fleetctl logs web-77            a review thread, and its answer
  fleetctl issues acme/api        the backlog; #389 waits for #412
  fleetctl status --since 1h      merges, failures, questions and spend
  fleetctl cleanup                remove what has ended
  exit                            end the simulation
"""
# Not run from the file itself, where there is no job control yet and Ctrl-C would reach the demo too.
_BASHRC = """
PS1='(simulation) $ '
PROMPT_COMMAND='unset PROMPT_COMMAND; fleetctl watch'
"""
_TERMINAL = ("TERM", "TERMINFO", "TERMINFO_DIRS", "COLORTERM", "NO_COLOR")
_WIDTH = 100


def person(world, refs):
    print("\nA live table comes first. Ctrl-C leaves it for a shell, where you can answer the agents.")
    input("Press Enter to launch them. ")
    print(f"\n$ fleetctl launch {refs[0]} {refs[1]} ...")
    world.ctl("launch", *refs)
    print(_HINTS)
    (world.home / ".bashrc").write_text(_BASHRC)
    env = world.env | {name: os.environ[name] for name in _TERMINAL if name in os.environ}
    subprocess.run(["bash", "-i"], cwd=world.home, env=env)


def autopilot(world, refs):
    """Print the events until every agent has ended, and then the status."""
    replies = {story.name: story.reply for story in STORIES if story.reply}
    live = {story.name for story in STORIES}
    _type(world, "launch", *refs)
    argv = [world.bin / "fleetctl", "watch", "--after", "0"]
    with subprocess.Popen(argv, env=world.env, stdout=subprocess.PIPE, encoding="utf-8") as watch:
        for line in watch.stdout:
            _, _, name, kind, text = line.rstrip("\n").split("\t")
            print(f"{name:8} {kind:8} {text[:_WIDTH]}{'…' if text[_WIDTH:] else ''}", flush=True)
            if kind == "state" and text.startswith("waiting"):
                if name not in replies:
                    sys.exit(f"error: the demo has no answer for {name}, which is {text}")
                verb, *words = replies.pop(name)
                _type(world, verb, name, *words)
            elif kind == "state" and text.startswith(("done", "failed", "stopped")):
                live.discard(name)
                if not live:
                    break
    if live:
        sys.exit("error: `fleetctl watch` ended before the agents did")
    print(_type(world, "status"), end="", flush=True)


def _type(world, *args):
    print(f"$ fleetctl {shlex.join(args)}", flush=True)
    return world.ctl(*args).stdout
