"""The world that benchmarks run in, and the scripted agents in it.

The fake GitHub shares this process, and so its GIL. While a clock runs, the benchmark therefore only blocks
on a socket or a child, and the time at which a message arrives is taken by the agent itself.
"""

import gc
import json
import subprocess
import sys
from contextlib import contextmanager
from uuid import uuid4

from tests.world import script
from tests.world.scripted_agent import SESSIONS
from tests.world.world import World

FLEET = 15
CLI_FLOOR = (sys.executable, "-c", "import typer, msgspec")
# An agent that gets this word says one line, and then stays in its turn in silence. Every prompt holds it.
HOLD = "hold-on"
SILENCE = script.stall("/dev/null/never")
SCRIPT = {HOLD: [script.flood(1), SILENCE]}


@contextmanager
def bench_world():
    """The daemon has its default settings, but for the cap."""
    with World() as world:
        world.configure(max_agents=FLEET, park_after=None, github={"poll_interval": None})
        world.script(SCRIPT)
        gc.collect()
        gc.freeze()  # a collection that walks GitHub's schema would stall the fake in mid-call
        yield world


def issues(repo, count):
    return [repo.issue(body=HOLD).ref for _ in range(count)]


def launch_all(connection, refs):
    """Send the launches at once, and return the agents' names."""
    for id, ref in enumerate(refs):
        connection.send({"jsonrpc": "2.0", "id": id, "method": "agent.launch", "params": {"ref": ref}})
    return [connection.receive()["result"]["name"] for _ in refs]


def until_running(connection, names):
    for name in names:
        agent = connection.call("agent.wait", agent=name, states=["running"])
        assert agent["state"] == "running", agent


def start_fleet(world, repo, count=FLEET):
    with world.connect() as connection:
        names = launch_all(connection, issues(repo, count))
        until_running(connection, names)
    last_arrival(world, count)
    return names


def last_arrival(world, count):
    """When the last of `count` messages reached its agent. They are then forgotten."""
    arrived = world.until(lambda: script.received(world.home)[count - 1 :], f"{count} messages to arrive")
    assert len(arrived) == 1, "More messages arrived than were sent"
    for log in (world.home / SESSIONS).glob("*.jsonl"):
        log.unlink()
    return arrived[0]["time"]


def user_line(text):
    line = {"type": "user", "uuid": str(uuid4()), "message": {"role": "user", "content": text}}
    return json.dumps(line).encode() + b"\n"


@contextmanager
def bare_agent(world, cwd):
    """The scripted agent with no daemon, once it has begun its first turn."""
    argv = [*script.SCRIPTED_AGENT, "--session-id", str(uuid4())]
    env = world.env | {"SCRIPTED_AGENT_SCRIPT": str(world.script_path)}
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, bufsize=0) as agent:
        try:
            agent.stdin.write(user_line(HOLD))
            agent.stdout.readline()
            yield agent
        finally:
            agent.kill()


def run(world, *argv):
    """Unlike `world.run`, this has no time limit: waiting with one polls, which blurs a timing."""
    return subprocess.check_output(argv, cwd=world.home, env=world.env, stdin=subprocess.DEVNULL)
