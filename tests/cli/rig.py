"""Ways to run fleetctl that a plain pipe does not cover, and agents in known states."""

import json
import os
import pty
import shlex
import subprocess
import termios
from contextlib import suppress

from tests.world.script import ask, bash, commit, gate, received, say, unsandboxed, write_pr

# What a hostile issue or agent might say: retitle, clear, C1, reorder, markup, and split a row.
HOSTILE = "a\x1b]0;owned\x07b\x1b[2Jc\x9b31md\u202ee[bold]f[/x]\tg\rh"
ACTIVE = ("\x1b]", "\x07", "\x1b[2J", "\x9b", "\u202e")


class Fleet:
    """A world with one repository, whose agents do what the body of their issue names."""

    def __init__(self, world):
        self.world = world
        self.repo = world.github.repo("acme/api")
        self.gate = world.root / "gate"
        self._started = []
        self._script = {}
        self.script(
            WORK=[gate(self.gate), commit("fix.txt", "fixed\n"), write_pr("Fix", "Body"), say("ready")],
            PUBLISH=[commit("fix.txt", "fixed\n"), write_pr("Fix", "Body"), say("ready")],
            PERMISSION=[unsandboxed("touch granted"), gate(self.gate)],
            QUESTION=[ask("Tabs or spaces?"), gate(self.gate)],
            REPORT=[bash("echo Nothing to change. > .fleet/report.md"), say("A duplicate.")],
            DIRTY=[bash("echo draft > notes.txt"), gate(self.gate)],
        )

    def script(self, **steps):
        self._script |= steps
        self.world.script(self._script)

    def issue(self, keyword, title="Fix the thing"):
        return f"acme/api#{self.repo.issue(title=title, body=keyword).number}"

    def agent(self, keyword, state="running", **options):
        name = self.world.call("agent.launch", ref=self.issue(keyword, **options))["name"]
        self.world.until_state(name, state)
        return name

    def background(self, *args, **options):
        self._started.append(Background(self.world, args, **options))
        return self._started[-1]

    def on_terminal(self, *args, keys="", env=None):
        """Run to the end on a pty, and return the exit code and all that reached the terminal."""
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 100))
        os.write(ours, keys.encode())
        env = self.world.env | {"TERM": "xterm"} | (env or {})
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        child = subprocess.Popen(
            [self.world.bin / "fleetctl", *args], env=env, cwd=self.world.home, **streams
        )
        os.close(theirs)
        output = b""
        with suppress(OSError):  # Linux ends a pty with EIO
            while chunk := os.read(ours, 65536):
                output += chunk
        os.close(ours)
        return child.wait(), output.decode().replace("\r\n", "\n")

    def screen(self, *args, columns=100, lines=24):
        return Screen(self.world, args, columns, lines)

    def close(self):
        for started in self._started:
            started.process.kill()
            started.process.wait()


class Background:
    """A command that goes on while the test acts."""

    def __init__(self, world, args, env=None):
        self._world = world
        self._out, self._err = (world.root / f"{id(self)}.{name}" for name in ("out", "err"))
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                [world.bin / "fleetctl", *args],
                env=world.env | (env or {}),
                cwd=world.home,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def objects(self):
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]]

    def until(self, text):
        self._world.until(lambda: text in self.stdout + self.stderr, f"fleetctl to print {text!r}")

    def wait(self):
        return self.process.wait(60)


class Screen:
    """A command in a private tmux server, which the world ends."""

    def __init__(self, world, args, columns, lines):
        self._world = world
        command = shlex.join([str(world.bin / "fleetctl"), *args])
        script = f'trap : INT; {command}; echo "exit code $?"; read line'
        self.tmux("new-session", "-d", "-x", columns, "-y", lines, "sh", "-c", script)

    def tmux(self, *args):
        return self._world.run("tmux", "-u", "-f", os.devnull, "-S", self._world.root / "tmux", *args).stdout

    def until(self, *texts):
        """Wait until the screen shows all the texts, and return its lines."""

        def shown():
            screen = self.tmux("capture-pane", "-p")
            return all(text in screen for text in texts) and screen.splitlines()

        return self._world.until(shown, f"the screen to show {texts}")


def rows(output):
    return [line.split("\t") for line in output.splitlines()]


def heard(world, text):
    return [entry for entry in received(world.home) if text in entry["text"]]
