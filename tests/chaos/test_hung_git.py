"""A git that never ends is shown, can be stopped, and holds up no other agent."""

import shutil

import pytest

from tests.daemon.jobs import SOLVE, alive
from tests.world.script import say


class Hang:
    """The daemon's git stands still at one subcommand."""

    def __init__(self, world):
        self._world, self._word, self._pids = world, world.root / "word", world.root / "pids"
        self._word.touch(), self._pids.touch()
        (git := world.root / "bin/git").parent.mkdir()
        git.write_text(
            f'#!/bin/sh\nread word < {self._word}\ncase " $* " in *" ${{word:-no word}} "*)\n'
            f"  echo $$ >> {self._pids}; while [ -s {self._pids} ]; do sleep 0.2; done\nesac\n"
            f'exec {shutil.which("git")} "$@"\n'
        )
        git.chmod(0o755)
        world.start_daemon(env={"PATH": f"{git.parent}:{world.env['PATH']}"})

    def at(self, word):
        self._word.write_text(word)

    def caught(self):
        """The first git that hangs. Later ones pass."""
        pid = int(self._world.until(self._pids.read_text, "git to hang").split()[0])
        self.at("")
        return pid

    def release(self):
        self.at("")
        self._pids.write_text("")


@pytest.fixture
def hang(world):
    return Hang(world)


def test_at_launch_it_times_out_and_a_restart_works(world, hang, launch):
    world.configure(launch_timeout="5s")
    hang.at("fetch")
    job = launch(*SOLVE)
    git = hang.caught()
    assert "worktree was not ready" in job.until("failed", "launch_timeout")["now"]
    assert (alive(git), world.call("daemon.health")["needs_operator"]) == (False, [job.name])
    world.configure(launch_timeout=None)
    job.launch().until_parked()


@pytest.mark.parametrize("word", ["fetch", "push"])
def test_stop_ends_it(hang, launch, word):
    hang.at(word)
    job = launch(*SOLVE)
    git = hang.caught()
    assert (job.call("stop")["state"], alive(git)) == ("stopped", False)
    job.call("restart")
    job.until_parked()


def test_a_hung_push_is_shown_and_keeps_neither_a_slot_nor_a_message(world, repo, hang, launch):
    world.configure(max_agents=1, park_after="1h")
    hang.at("push")
    first = launch(*SOLVE, say("still here"))
    git = hang.caught()
    hang.at("push")
    first.until_doing("publishing has taken over")
    (problem,) = world.call("daemon.health")["problems"]
    assert problem.startswith(f"{first.name}: publishing")
    assert launch(say("my turn")).until("waiting")["last_words"] == "my turn"
    assert not alive(git)
    assert first.reply(first.call("message", text="hello")) == "still here"
    world.configure(park_after="0s")
    hang.release()
    first.until_parked()
    assert (len(repo.pulls), world.call("daemon.health")["problems"]) == (1, [])


def test_another_agent_publishes_past_a_hung_push(hang, launch):
    hang.at("push")
    first = launch(*SOLVE)
    hang.caught()
    launch(*SOLVE).until_parked()
    hang.release()
    first.until_parked()
