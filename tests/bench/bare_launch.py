"""The floors of a launch: git, the spawn and the call to GitHub, with no daemon."""

import shlex
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

from tests.bench import rig
from tests.world.github.git_http import basic_auth


class GitLog:
    """A daemon that is started with `env` has its git commands noted, so that the floor follows the code."""

    def __init__(self, world):
        self._log = world.root / "git.log"
        shim = world.root / "shim/git"
        shim.parent.mkdir()
        # The daemon runs `git -C DIRECTORY COMMAND ...`.
        shim.write_text(
            f'#!/bin/sh\necho "$3" >> {self._log}\nexec {shlex.quote(shutil.which("git"))} "$@"\n'
        )
        shim.chmod(0o755)
        self.env = {"PATH": f"{shim.parent}:{world.env['PATH']}"}

    def take(self):
        """The commands since the last call."""
        commands = self._log.read_text().split() if self._log.exists() else []
        self._log.write_text("")
        return commands


class Bare:
    """Launches by hand, from a mirror of its own."""

    def __init__(self, world, repo):
        self._world = world
        self._repo = repo
        self._mirror = world.root / "mirror.git"
        settings = ["gc.auto=0", "maintenance.auto=false", "fetch.unpackLimit=1"]
        settings.append(f"http.extraHeader=Authorization: {basic_auth(world.github.token)}")
        options = (f"--config={setting}" for setting in settings)
        rig.run(world, "git", "clone", "--quiet", "--bare", *options, repo.git_url, self._mirror)

    def launch(self, commands, count=1):
        """Seconds until `count` agents have their prompts, each after these git commands."""
        tip = self._repo.sha()
        roots = [Path(tempfile.mkdtemp(dir=self._world.root)) for _ in range(count)]

        def one(root):
            for command in commands:
                self.git(command, root, tip)
            agents.enter_context(rig.bare_agent(self._world, root / "tree"))

        with ExitStack() as agents, ThreadPoolExecutor(count) as threads:
            start = time.time()
            list(threads.map(one, roots))
            return rig.last_arrival(self._world, count) - start

    def git(self, command, root=None, tip=None):
        match command:
            case "config":
                args = ["/", "config", "--null", "--get-regexp", r"^user\."]
            case "fetch":
                args = [self._mirror, "fetch", "--quiet", "--no-write-fetch-head", "origin", "+main:main"]
            case "for-each-ref":
                args = [self._mirror, "for-each-ref", "refs/heads", "refs/tags"]
            case "checkout":
                args = [self._lay_out(root / "tree"), "checkout", "--quiet", "-b", "work", tip, "--"]
            case "clone":
                args = [root, "clone", "--quiet", "--bare", "--shared", "--template=", self._mirror, "git"]
            case "worktree":
                args = [root / "git", "worktree", "add", "--quiet", "-b", "work", root / "tree", tip]
            case _:
                raise NotImplementedError(f"The daemon now runs `git {command}`: add it to the floor.")
        rig.run(self._world, "git", "-C", *args)

    def _lay_out(self, tree):
        """Like the daemon, this makes the repository without running git."""
        (tree / ".git/objects/info").mkdir(parents=True)
        (tree / ".git/refs").mkdir()
        (tree / ".git/HEAD").write_text("ref: refs/heads/work\n")
        (tree / ".git/objects/info/alternates").write_text(f"{self._mirror}/objects\n")
        return tree


def ask_github(github, count):
    """Seconds for the fake to answer the daemon's latest query for an issue, `count` times."""
    return replay(github, github.calls_to("issueOrPullRequest")[-1:] * count)


def replay(github, calls):
    """Seconds for the fake to answer these calls again, one after another."""
    with closing(HTTPConnection(github.url.removeprefix("http://"))) as http:
        http.connect()
        start = time.perf_counter()
        for call in calls:
            http.request(call.method, call.target, call.body, call.headers)
            assert b'"errors"' not in http.getresponse().read()
        return time.perf_counter() - start
