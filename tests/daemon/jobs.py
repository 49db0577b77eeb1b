"""One issue and its agent, as a test sees them."""

import json
from pathlib import Path

import psutil
import pytest

from tests.world.connection import RpcError
from tests.world.script import bash, commit, received, say, write_pr

SOLVE = (commit("fix.txt", "fixed"), write_pr("Fix the thing", "It was broken."), say("ready"))


def teach(world, *steps):
    """Add steps to the script, and return the keyword that picks them."""
    script = json.loads(world.script_path.read_text())
    keyword = f"[script {len(script)}]"
    world.script({**script, keyword: list(steps)})
    return keyword


def refusal(call, *args, **params):
    with pytest.raises(RpcError) as error:
        call(*args, **params)
    return error.value.message


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Job:
    def __init__(self, world, repo, steps=SOLVE, body="", **issue):
        self.world, self.repo = world, repo
        self.issue = repo.issue(body=f"{body}\n{teach(world, *steps)}", **issue)
        self.name = None

    def launch(self, **params):
        self.name = self.world.call("agent.launch", ref=self.issue.ref, **params)["name"]
        return self

    def __getitem__(self, field):
        return self.world.agent(self.name)[field]

    def call(self, verb, **params):
        return self.world.call(f"agent.{verb}", agent=self.name, **params)

    def tell(self, *steps, **params):
        """Send a message that has the agent take these steps."""
        return self.call("message", text=teach(self.world, *steps), **params)

    def reply(self, message):
        return self.call("reply", message=message["id"])["text"]

    def until(self, state, reason=None):
        __tracebackhide__ = True
        return self.world.until_state(self.name, state, reason)

    def until_parked(self):
        """Until its work is on GitHub, and its process is gone."""
        __tracebackhide__ = True
        self.world.until(lambda: self["reason"] in ("ci", "review", "merge", "held"), "parking")
        return self

    def until_doing(self, text):
        __tracebackhide__ = True
        self.world.until(lambda: text in self["now"], f"{self.name} to show {text!r}")
        return self

    def clean(self, **params):
        (result,) = self.world.call("agent.cleanup", agents=[self.name], **params)
        return result

    def events(self, kind=None):
        return self.world.events(self.name, kind)

    def states(self):
        return [event["state"] for event in self.events("state")]

    def output(self, type):
        return [event["text"] for event in self.events("output") if event["type"] == type]

    def received(self):
        return [entry["text"] for entry in received(self.world.home) if Path(entry["cwd"]).name == self.name]

    @property
    def worktree(self):
        return Path(self["worktree"])

    @property
    def pr(self):
        return self.repo.numbered[self["pr"]["number"]]

    def was_told(self, words):
        return any(words in text for text in self.received()[1:])

    def until_told(self, words):
        """Until it has had a message with these words and is at rest again. Returns that message."""
        __tracebackhide__ = True
        told = self.world.until(lambda: [text for text in self.received()[1:] if words in text], repr(words))
        self.world.until(
            lambda: self["pid"] is None and self["state"] != "queued" and self["phase"] != "publishing"
        )
        return told[-1]

    def let_polls_pass(self):
        """Long enough for the daemon to have seen what is on GitHub now, and to have acted on it."""
        github = self.world.github
        for _ in range(2):
            polls = len(github.calls_to("query Pulse"))
            self.world.until(lambda polls=polls: len(github.calls_to("query Pulse")) >= polls + 2)
            self.world.until(lambda: all(call.status for call in github.calls[-20:]) or github.down)
        return self


def fix(number):
    """One more turn's work."""
    return commit("fix.txt", f"try {number}"), say(f"try {number} is in")


def own_file():
    """Work that conflicts with no other agent's."""
    return [bash("touch $FLEET_AGENT && git add -A && git commit -qm Add"), write_pr("Add", ""), say("ok")]


def reply(text):
    return bash(f"printf '{text}' > .fleet/reply.md")
