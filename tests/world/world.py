"""One test's world: a scratch home, a fake GitHub, and the real daemon and CLI."""

import json
import os
import subprocess
import sysconfig
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import tomlkit

from tests.world import processes
from tests.world.connection import Connection, RpcError
from tests.world.github import GitHub
from tests.world.github.git_http import basic_auth
from tests.world.model import MockModel
from tests.world.script import SCRIPTED_AGENT
from tests.world.tools import claude_binary

TIMEOUT = 60

_GIT_CONFIG = """\
[user]
name = Operator
email = operator@example.invalid
[init]
defaultBranch = main
"""


class World:
    """A context manager. Leaving it ends the world's processes and removes its files.

    `bin` is where `fleetd` and `fleetctl` are, and `env` is all the environment that they get. A traceback in
    the daemon's log fails the world, unless `allow_tracebacks` is set.
    """

    def __init__(self, bin=None):
        self.bin = Path(bin or sysconfig.get_path("scripts"))
        self.allow_tracebacks = False
        self.settings = {}
        self.model = None
        self._daemons = []
        self._starting = threading.Lock()

    def __enter__(self):
        with ExitStack() as stack:
            # Not TMPDIR, which can be long: a socket's path has 103 bytes at most.
            scratch = tempfile.TemporaryDirectory(prefix="fleet-", dir="/tmp")
            self.root = Path(stack.enter_context(scratch)).resolve()
            self.github = stack.enter_context(GitHub())
            self._furnish()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        with self._stack:
            self._end_processes()
            log = self.log()
        assert self.allow_tracebacks or "Traceback" not in log, f"The daemon logged a traceback:\n{log}"

    def _furnish(self):
        self.home = self.root / "home"
        self.fleet_home = self.root / "fleet"
        self.config_path = self.fleet_home / "config.toml"
        self.socket_path = self.fleet_home / "fleetd.sock"
        self.script_path = self.root / "script.json"
        self.home.mkdir()
        self.fleet_home.mkdir(mode=0o700)
        (self.home / ".gitconfig").write_text(_GIT_CONFIG)
        self.env = {
            "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "FLEET_HOME": str(self.fleet_home),
            "GH_TOKEN": self.github.token,
            "ANTHROPIC_API_KEY": "sk-ant-dummy",
        }
        self.script({})
        self.configure(
            park_after="0s",
            retry_after="100ms",
            min_free_disk_gb=0,
            min_free_memory_gb=0,
            notify={"desktop": False},
            github={"api_url": self.github.url, "poll_interval": "100ms"},
            profiles={
                "claude": {"command": SCRIPTED_AGENT, "env": {"SCRIPTED_AGENT_SCRIPT": str(self.script_path)}}
            },
        )

    def configure(self, **settings):
        """Merge settings into config.toml, table by table. None removes a key."""
        self.settings = _merge(self.settings, settings)
        _replace(self.config_path, tomlkit.dumps(self.settings))

    def script(self, script):
        """Say what agents do, as `{keyword: [steps]}`, be they scripted or the real program."""
        _replace(self.script_path, json.dumps(script))

    def use_real_claude(self):
        """Run the real Claude Code, with the default permissions, on a model that follows the script."""
        self.model = self._stack.enter_context(MockModel(self.script_path))
        env = {
            "SCRIPTED_AGENT_SCRIPT": None,
            "ANTHROPIC_BASE_URL": self.model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        self.configure(profiles={"claude": {"command": [str(claude_binary())], "env": env}})
        return self.model

    def run(self, *command, check=True, input="", cwd=None, env=None, timeout=TIMEOUT):
        """Run a program in this world. `env` adds variables, or removes those set to None."""
        command = [str(part) for part in command]
        done = subprocess.run(
            command,
            input=input,
            cwd=cwd or self.home,
            env=_merge(self.env, env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert not (check and done.returncode), (
            f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        )
        return done

    def ctl(self, *args, **options):
        """Run `fleetctl`, with the options of `run`."""
        return self.run(self.bin / "fleetctl", *args, **options)

    def ctl_json(self, *args, **options):
        return json.loads(self.ctl(*args, "--json", **options).stdout)

    def git(self, directory, *args, **options):
        """Run git as the operator, and return its output. The token is lent to this one command."""
        login = f"http.{self.github.url}.extraHeader=Authorization: {basic_auth(self.github.token)}"
        return self.run("git", "-c", login, *args, cwd=directory, **options).stdout.strip()

    def checkout(self, repo, path=None):
        """Make the operator's own clone of a repository."""
        path = path or self.home / "src" / str(repo)
        self.git(self.home, "clone", repo.git_url, path)
        return path

    def start_daemon(self, env=None):
        """Start `fleetd`, wait until it answers, and return its pid."""
        with (self.root / "fleetd.out").open("ab") as output:
            daemon = subprocess.Popen(
                [self.bin / "fleetd"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.home,
                env=_merge(self.env, env or {}),
                start_new_session=True,
            )
        self._daemons.append(daemon)
        self.until(
            lambda: daemon.poll() is not None or self.daemon_pid() == daemon.pid, "the daemon to answer"
        )
        assert daemon.returncode is None, f"fleetd exited {daemon.returncode}:\n{self.log()}"
        return daemon.pid

    def daemon_pid(self):
        """The pid of the daemon that answers on the socket, whoever started it, or None."""
        with (
            suppress(ConnectionError, FileNotFoundError),
            Connection(self.socket_path, TIMEOUT) as connection,
        ):
            return connection.call("daemon.status")["pid"]
        return None

    def kill_daemon(self):
        """SIGKILL the daemon alone, and wait until it is gone."""
        pid = self.daemon_pid()
        assert pid, "No daemon is running"
        daemon = psutil.Process(pid)
        daemon.kill()
        # Its first thread is a zombie before the last has let go of the socket and the lock.
        self.until(lambda: not processes.alive(daemon) and self.daemon_pid() != pid, "the daemon to die")

    def connect(self, timeout=TIMEOUT):
        """Open a connection to the daemon, starting one if none runs."""
        with self._starting:
            try:
                return Connection(self.socket_path, timeout)
            except (ConnectionError, FileNotFoundError):
                self.start_daemon()
                return Connection(self.socket_path, timeout)

    def call(self, method, /, **params):
        """Make one call, and return its result or raise RpcError."""
        with self.connect() as connection:
            return connection.call(method, **params)

    def agent(self, name):
        return self.call("agent.get", agent=name)

    def events(self, agent=None, kind=None):
        """All stored events, or those of one agent or one kind."""
        events = []
        with self.connect() as connection:
            while page := connection.call(
                "events.list", agent=agent, after=events[-1]["seq"] if events else 0
            ):
                events += page
        return [event for event in events if kind in (None, event["kind"])]

    def until(self, predicate, what="a condition", timeout=TIMEOUT):
        """Wait until `predicate()` is true, and return its value."""
        __tracebackhide__ = True
        deadline, pause = time.monotonic() + timeout, 0.005
        while not (value := predicate()):
            if time.monotonic() > deadline:
                raise AssertionError(f"Waited {timeout} s for {what}.\n{self.report()}")
            time.sleep(pause)
            pause = min(pause * 1.5, 0.05)
        return value

    def until_state(self, name, state, reason=None, timeout=TIMEOUT):
        """Wait until an agent is in a state, and return it."""
        __tracebackhide__ = True

        def reached():
            agent = self.agent(name)
            return agent["state"] == state and reason in (None, agent["reason"]) and agent

        return self.until(reached, f"{name} to be {state}" + (f" ({reason})" if reason else ""), timeout)

    def processes(self):
        """Every live process of this world, the daemon included, as psutil.Process."""
        return processes.inside(self.root)

    def log(self):
        """The daemon's log, followed by whatever it printed."""
        paths = (self.fleet_home / "state/fleetd.log", self.root / "fleetd.out")
        return "".join(path.read_text("utf-8", "replace") for path in paths if path.exists())

    def report(self):
        """What helps to see why a wait was in vain."""
        try:
            with Connection(self.socket_path, timeout=5) as connection:
                agents = connection.call("agent.list", all=True)
                events = connection.call("events.list", last=30)
            lines = [f"{a['name']}: {a['state']} ({a['reason']}) {a['now']}" for a in agents]
            lines += ["Last events:", *(json.dumps(event)[:300] for event in events)]
        except (OSError, RpcError) as error:
            lines = [f"The daemon did not answer: {error!r}"]
        return "\n".join([*lines, "End of the daemon's log:", *self.log().splitlines()[-40:]])

    def _end_processes(self):
        def none_left():
            processes.kill(found := self.processes())
            return not found

        # Daemons go first, or they would see their agents die and act on it.
        for daemon in self._daemons:
            daemon.kill()
            daemon.wait()
        self.until(none_left, "the world's processes to end")


def _merge(old, new):
    merged = dict(old)
    for key, value in new.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merge(old.get(key, {}), value) if isinstance(value, dict) else value
    return merged


def _replace(path, text):
    """A reader sees the old file or the new one, never half of one."""
    draft = path.with_suffix(".new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
