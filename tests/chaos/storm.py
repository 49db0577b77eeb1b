"""The chaos itself: operators who each see one job after another through, a subscriber, and the killer."""

import json
import random
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from tests.daemon.jobs import reply
from tests.world.connection import Connection, RpcError
from tests.world.script import SCRIPTED_AGENT, bash, drip, say, write_pr

LINES = 60
SOLVE, REVISE = "[solve]", "[revise]"
REPLIES = ["Opened.", "Revised."]
# How long the jobs in hand may take once the killing is over.
CALM = 150

_WORK = (drip(LINES, 0.05), bash("echo more >> $FLEET_AGENT && git add -A && git commit -qm Work"))
_SCRIPT = {
    SOLVE: [*_WORK, reply(REPLIES[0]), write_pr("Work", ""), say("ready")],
    REVISE: [*_WORK, reply(REPLIES[1]), say("revised")],
}
# Each run holds a lock for as long as it lives, so no overlap is too short to be seen.
_ALONE = """\
import fcntl, os
lock = open(os.path.expanduser("~/" + os.environ["FLEET_AGENT"] + ".lock"), "w")
try: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError: open(lock.name + ".twice", "w").close()
"""


@dataclass
class Story:
    """One job. It has a `name` once its launch is acknowledged; `messages` are the acknowledged ones."""

    issue: object
    name: str | None = None
    messages: list = field(default_factory=list)
    fault: str | None = None


class Storm:
    def __init__(self, world, seed):
        self.world, self.seed = world, seed
        self.repo = world.github.repo()
        self.repo.on_push = lambda pr: pr.check("test", "success")
        self.stories, self.heard, self.counts = [], [], Counter()
        self.working = []  # how many agents had a process at each kill
        self._deadline = None
        self._over = threading.Event()

    def run(self, agents, kills):
        world = self.world
        world.script(_SCRIPT)
        world.configure(
            max_agents=agents,
            github={"poll_interval": "500ms"},
            repos={str(self.repo): {"ci_grace": "0s", "setup": "true", "teardown": "true"}},
            profiles={"claude": {"command": [*SCRIPTED_AGENT[:-1], _ALONE + SCRIPTED_AGENT[-1]]}},
        )
        with ThreadPoolExecutor(agents + 1) as pool:
            subscriber = pool.submit(self._subscribe)
            operators = [pool.submit(self._operate, random.Random(f"{self.seed} {n}")) for n in range(agents)]
            try:
                self._kill(kills, random.Random(self.seed))
                world.start_daemon()
                self._deadline = time.monotonic() + CALM
                for operator in operators:
                    operator.result()
                last = world.call("daemon.status")["seq"]
                world.until(lambda: self.heard[-1]["seq"] >= last, "the subscriber to catch up")
            finally:
                self._deadline = time.monotonic()
                self._over.set()
            subscriber.result()

    def _kill(self, kills, dice):
        world, start_up = self.world, 0.0
        for _ in range(kills):
            began = time.monotonic()
            if start_up and dice.random() < 0.1:
                with subprocess.Popen([world.bin / "fleetd"], cwd=world.home, env=world.env) as daemon:
                    time.sleep(start_up * dice.uniform(0.6, 1))
                    daemon.kill()
                self.counts["kills in start-up"] += 1
            else:
                world.start_daemon()
                start_up = time.monotonic() - began
                self.working.append(sum(bool(agent["pid"]) for agent in world.call("agent.list")))
                time.sleep(dice.expovariate(1 / 0.6))
                world.kill_daemon()
            self.counts["kills"] += 1
            self.counts["jobs finished under fire"] = self.counts["jobs finished"]

    def _subscribe(self):
        while not self._over.wait(0.05):
            # A line that the daemon's death tore is no event.
            with suppress(OSError, json.JSONDecodeError), Connection(self.world.socket_path, 2) as connection:
                connection.call("events.subscribe", after=self.heard[-1]["seq"] if self.heard else 0)
                self.counts["subscriptions"] += 1
                while True:
                    self.heard.append(connection.event())

    def _operate(self, dice):
        while not self._deadline:
            self.stories.append(story := Story(self.repo.issue(body=SOLVE)))
            try:
                self._see_through(story, dice)
            except (RpcError, TimeoutError) as error:
                story.fault = f"{story.issue.ref}: {error}"
                return
            self.counts["jobs finished"] += 1

    def _see_through(self, story, dice):
        launched = self._until(lambda: self._try("agent.launch", ref=story.issue.ref), "its launch")
        story.name = name = launched["name"]

        def until(test, what):
            return self._until(lambda: (a := self._try("agent.get", agent=name)) and test(a) and a, what)

        def until_published(replies):
            until(lambda a: a["pr"] and self.replies(a)[replies - 1 :], f"reply {replies}")
            return until(lambda a: a["reason"] in ("ci", "review"), "parking")

        self._chat(story, dice)
        self.repo.numbered[until_published(1)["pr"]["number"]].comment(f"Once more. {REVISE}")
        self._chat(story, dice)
        until_published(2)
        self._until(lambda: self._try("agent.merge", agent=name, auto=True, unless="is done"), "a merge")
        until(lambda a: a["state"] == "done", "done")
        (result,) = self._until(lambda: self._try("agent.cleanup", agents=[name]), "clean-up")
        if result["kept"]:
            story.fault = f"{name} was not cleaned up: {result}"

    def _chat(self, story, dice):
        """A message with no answer may or may not be stored, so it is not sent again."""
        for _ in range(dice.randint(1, 3)):
            time.sleep(dice.uniform(0, 2))
            size = dice.randint(100_000, 400_000) if dice.random() < 0.4 else dice.randint(0, 200)

            def send(size=size):
                text = f"note {dice.getrandbits(64):x} {'x' * size}."
                return self._try("agent.message", agent=story.name, text=text) and text

            story.messages.append(self._until(send, "a message to be taken"))

    def replies(self, agent):
        comments = self.repo.numbered[agent["pr"]["number"]].comments
        return [c.body.split("\n")[0] for c in list(comments) if c.author == self.world.github.login]

    def _try(self, method, unless=None, **params):
        """None if no answer came. A refusal that says `unless` means that an earlier try got through."""
        with suppress(OSError, json.JSONDecodeError), Connection(self.world.socket_path, CALM) as connection:
            try:
                return connection.call(method, **params)
            except RpcError as error:
                if not (unless and unless in error.message):
                    raise
                return True
        return None

    def _until(self, attempt, what):
        while not (value := attempt()):
            if self._deadline and time.monotonic() > self._deadline:
                raise TimeoutError(f"waited in vain for {what}")
            time.sleep(0.2)
        return value
