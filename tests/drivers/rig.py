"""Runs an agent program through its driver with no daemon, in a worktree like the ones that fleetd makes."""

import json
import os
import queue
import signal
import subprocess
import threading
import uuid
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import psutil
from msgspec import Struct

from fleetd.config.settings import Allow, Profile
from fleetd.core.signals import Asked, ToolEnded, TurnEnded
from fleetd.drivers import DRIVERS
from fleetd.drivers.base import RunSpec
from tests.world import processes
from tests.world.model import MockModel

DRIVER = DRIVERS["claude"]
API_KEY = "dummy-model-key"


def only(kind, signals):
    return [signal for signal in signals if isinstance(signal, kind)]


@contextmanager
def web_server(folder):
    """Serves a folder on loopback, and gives the port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_port
        server.shutdown()


class Rig(ExitStack):
    def __init__(self, root, command):
        super().__init__()
        self.root, self.command = root, command
        self.home, self.worktree, self.git_dir = root / "home", root / "work tree", root / "own.git"
        self.session = str(uuid.uuid4())
        self.home.mkdir(parents=True)
        (self.home / ".gitconfig").write_text("[user]\nname = operator\nemail = operator@example.com\n")
        self.script()
        self.model = self.enter_context(MockModel(root / "script.json"))
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "ANTHROPIC_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": self.model.url,
            "SCRIPTED_AGENT_SCRIPT": str(self.model.script_path),
        }
        self.git("init", "-qb", "main", "mirror", cwd=root)
        self.git("commit", "-qm", "Start", "--allow-empty", cwd=root / "mirror")
        self.git("clone", "-q", "--bare", "--shared", "mirror", self.git_dir, cwd=root)
        self.git("worktree", "add", "-qb", "work", self.worktree, cwd=self.git_dir)
        (self.git_dir / "info/exclude").write_text("".join(f"/{name}\n" for name in DRIVER.placeholders))

    def git(self, *args, cwd=None):
        return subprocess.check_output(["git", *args], cwd=cwd or self.worktree, env=self.env, text=True)

    def track(self, files):
        for name, text in files.items():
            (self.worktree / name).parent.mkdir(parents=True, exist_ok=True)
            (self.worktree / name).write_text(text)
        self.git("add", "-f", *files)
        self.git("commit", "-qm", "Add files")

    def log_out(self):
        del self.env["ANTHROPIC_API_KEY"]
        # With a login, the real program asks its makers about the account. The mock refuses to relay that.
        self.env |= {"HTTPS_PROXY": self.model.url, "NO_PROXY": "127.0.0.1"}

    def subscribe(self):
        self.log_out()
        self.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy-subscription-token"

    def script(self, **lists):
        (self.root / "script.json").write_text(json.dumps(lists))

    def start(self, **changes):
        defaults = {
            "profile": Profile(),
            "session": self.session,
            "resume": False,
            "worktree": self.worktree,
            "git_dir": self.git_dir,
            "sandbox": True,
            "allow": Allow(),
            "caches": (),
            "hidden": (),
            "unreadable": (),
            "trust_repo": True,
        }
        spec = RunSpec(**defaults | changes)
        run = Run(
            [*self.command, *DRIVER.arguments(spec)], self.worktree, self.env | DRIVER.environment(spec)
        )
        self.callback(run.stop)
        return run

    def attempt(self, *steps, approve=False, **changes):
        """Takes the steps, by default in a new conversation. Returns the tools' results and the requests."""
        self.script(attempt=steps)
        run = self.start(**{"session": str(uuid.uuid4())} | changes)
        run.send("attempt")
        while isinstance(last := run.until(Asked | TurnEnded)[-1], Asked):
            run.write(DRIVER.answer(last.request, approve, ""))
        run.stop()
        assert last == TurnEnded("done")
        self.seen = run.seen
        return only(ToolEnded, run.seen), [asked.request for asked in only(Asked, run.seen)]


class Run:
    def __init__(self, argv, cwd, env):
        self.process = psutil.Popen(argv, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.seen, self.lines, self._cwd = [], [], cwd
        self._signals = queue.Queue()
        threading.Thread(target=self._read, args=(str(cwd),), daemon=True).start()

    def _read(self, worktree):
        with self.process.stdout as lines:
            for line in lines:
                self.lines.append(line.decode(errors="replace").rstrip("\n"))
                for parsed in DRIVER.parse(self.lines[-1], worktree):
                    self._signals.put(parsed)
        self._signals.put(None)

    def write(self, line):
        self.process.stdin.write(line)
        self.process.stdin.flush()

    def send(self, text, id=None):
        id = id or str(uuid.uuid4())
        self.write(DRIVER.message(id, text))
        return id

    def until(self, wanted):
        """The signals up to the next that equals `wanted` or is of that type."""
        start = len(self.seen)
        while True:
            latest = self._signals.get(timeout=30)
            assert latest is not None, f"the program ended after {self.seen}"
            self.seen.append(latest)
            if latest == wanted if isinstance(wanted, Struct) else isinstance(latest, wanted):
                return self.seen[start:]

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        children = []
        with suppress(psutil.NoSuchProcess):
            children = self.process.children(recursive=True)
            self.process.send_signal(how)
        code = self.process.wait(30)
        self.process.stdin.close()
        # A tool that was just starting is nobody's child any more.
        processes.kill([*children, *processes.inside(self._cwd)])
        return code
