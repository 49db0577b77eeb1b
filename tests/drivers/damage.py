"""Real output, ways to damage it, and what must hold all the same. For the property tests and the fuzzer."""

import json
import math
import uuid

import msgspec

from fleetd.config.settings import Config
from fleetd.core.agent import Agent, Issue, Run
from fleetd.core.change import Change
from fleetd.core.conversation import hear
from fleetd.core.draft import Draft
from fleetd.core.fleet import Fleet
from fleetd.core.signals import Asked, Engaged
from tests.drivers.rig import DRIVER, Rig
from tests.world import script
from tests.world.tools import claude_binary

ODD = (
    *(None, True, 0, -1, 2**63 - 1, 2**64, -(2**64), 10**400, 1.7e308, -1.7e308, math.nan, math.inf),
    *("", "\ud83d", "\0\n\u2028", [], [None], [{}], {}, {"\udc00": 2**64}, json.loads("[" * 400 + "]" * 400)),
)


def real_output(root):
    """What the real Claude Code prints in a conversation that has most kinds of line."""
    with Rig(root, [claude_binary()]) as rig:
        rig.subscribe()
        rig.script(
            work=[
                script.windows(five_hour=0.5, seven_day=0.1),
                script.tool("Write", file_path=str(root / "outside"), content="text"),
                script.unsandboxed("echo Read-only file system"),
                script.ask("Which one?"),
                script.tool("Agent", description="Look around", prompt="explore", run_in_background=False),
                script.usage_limit(2_000_000_000),
            ],
            explore=[script.api_error(500)],
        )
        run = rig.start()
        run.write(DRIVER.ask_usage())
        run.send("work")
        run.until(Engaged(True))
        while (last := run.until(Asked | Engaged)[-1]) != Engaged(False):
            if isinstance(last, Asked):
                run.write(DRIVER.answer(last.request, True, "yes"))
        return run.lines


def places(value):
    """Every (container, key) inside a JSON value."""
    found, pending = [], [value]
    while pending:
        if isinstance(inner := pending.pop(), dict | list | tuple):
            keys = list(inner if isinstance(inner, dict) else range(len(inner)))
            found += [(inner, key) for key in keys]
            pending += [inner[key] for key in keys]
    return found


def assert_storable(record):
    stored = msgspec.json.encode(record)
    for container, key in places(msgspec.to_builtins(record)):
        value = container[key]
        assert not isinstance(value, float) or math.isfinite(value), record
        assert not isinstance(value, int) or -(2**63) <= value < 2**63, record
    msgspec.json.decode(stored, type=type(record))


def one_line(data):
    assert data.endswith(b"\n")
    (line,) = data.splitlines()
    return json.loads(line.decode())


def check_line(line):
    """Returns its signals."""
    heard = DRIVER.parse(line, "/work")
    for signal in heard:
        assert_storable(signal)
        if isinstance(signal, Asked):
            request = msgspec.json.decode(msgspec.json.encode(signal), type=Asked).request
            for allow in (True, False):
                assert one_line(DRIVER.answer(request, allow, "text"))["response"]["request_id"] == request.id
    return heard


def check_run(lines):
    issue = Issue(id="I", repo="acme/api", repo_url="", number=1, title="", can_push=True, trusted=True)
    names = dict.fromkeys(("name", "profile", "driver", "branch", "root", "worktree"), "x")
    change, run = Change(key="K", branch="work", base="main"), Run(number=1, session="S")
    agent = Agent(id=1, key=str(uuid.UUID(int=1)), issue=issue, change=change, run=run, **names)
    agent.state, agent.profile = "running", "claude"
    draft = Draft(agent, Config(), 0.0, Fleet())
    for line in lines:
        hear(draft, check_line(line), {"Unsandboxed(echo Read-only file system)"})
    for record in (draft.agent, draft.fleet, *draft.events):
        assert_storable(record)
