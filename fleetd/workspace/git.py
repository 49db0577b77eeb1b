"""Run git: with no prompt, no hook and a time limit, and with the token only in its environment."""

import os
import re
from base64 import b64encode
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from fleetd.process.command import Finished, run_command
from fleetd.protocol.errors import FleetError, TransientError
from fleetd.workspace.files import failing_as

_LOCAL_LIMIT = 600.0
_NETWORK_LIMIT = 3600.0  # for a first fetch; a stalled transfer ends after `http.lowSpeedTime`

# Every other GIT_ variable could redirect a command, or trace the token into a log.
_INHERITED = re.compile(
    r"(?!GIT_)|GIT_(SSL_|SSH|PROXY_|HTTP_|AUTHOR_|EXEC_PATH|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|KEY_|VALUE_))"
)
_ENV = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",  # and commands have no terminal, so ssh has no way left to ask
    "GPG_TTY": "",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_DEFAULT_HASH": "sha1",
    "GIT_DEFAULT_REF_FORMAT": "files",
}
_NO_OPERATOR_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.autocrlf": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
}
_OUTAGE = re.compile(
    r"could not resolve|failed to connect|couldn't connect|connection (refused|reset|closed|timed out)"
    r"|network is unreachable|no route to host|no such host|i/o timeout|operation (timed out|too slow)"
    r"|empty reply from server|(recv|send) failure|transfer closed|early EOF|unexpected EOF|: EOF"
    r"|RPC failed; curl|SSL_ERROR_SYSCALL|non-properly terminated|rate limit|server error"
    r"|(returned error:|HTTP) (5\d\d|408|429)",
    re.IGNORECASE,
)
# Git does not always give the reason for a write that failed.
_NO_ROOM = re.compile(
    r"^(?!remote:).*(no space left on device|disk quota exceeded|file too large|out of diskspace"
    r"|(unable to|couldn't|failed to) write)",
    re.IGNORECASE | re.MULTILINE,
)


class Identity(Struct, frozen=True):
    name: str
    email: str

    def env(self, role: str) -> dict[str, str]:
        """The variables that make this a commit's `AUTHOR` or `COMMITTER`."""
        return {f"GIT_{role}_NAME": self.name, f"GIT_{role}_EMAIL": self.email}


DAEMON = Identity("fleetd", "fleetd@localhost")


class Remote(Struct, frozen=True):
    url: str
    token: str | None = None

    def __repr__(self) -> str:
        return f"Remote({self.url!r})"

    @property
    def host(self) -> "Remote":
        """Every repository on the same server."""
        parts = urlsplit(self.url)
        return Remote(f"{parts.scheme}://{parts.netloc}/", self.token)

    def credentials(self) -> list[tuple[str, str]]:
        """Settings that send the token to URLs below this one, in place of the operator's own."""
        if not self.token or not self.url.startswith(("https://", "http://")):
            return []
        header = f"http.{self.url}.extraHeader"
        return [
            (f"credential.{self.host.url}.helper", ""),
            (header, ""),
            (header, f"Authorization: Basic {self._basic()}"),
        ]

    def redact(self, text: str) -> str:
        return text.replace(self._basic(), "***").replace(self.token, "***") if self.token else text

    def _basic(self) -> str:
        return b64encode(f"x-access-token:{self.token}".encode()).decode()


class GitError(FleetError):
    """Git refused, and would refuse again."""

    def __init__(self, command: str, words: str) -> None:
        super().__init__(f"git {command} failed: {words}")
        self.words = words


class Git:
    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = {name: value for name, value in env.items() if _INHERITED.match(name)} | _ENV
        # A relative entry would find programs in the agent's worktree.
        self.env["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path(env)))
        self._operator_settings = int(env.get("GIT_CONFIG_COUNT") or 0)

    async def run(
        self,
        *args: str | Path,
        cwd: Path | str = "/",
        remote: Remote | None = None,
        as_operator: bool = False,
        config: Iterable[tuple[str, str]] = (),
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        ok: Container[int] = (0,),
    ) -> Finished:
        """The operator's git config applies only `as_operator`, or with a `remote` (for proxies and CAs)."""
        as_operator = as_operator or remote is not None
        variables = {**self.env, **({} if as_operator else _NO_OPERATOR_CONFIG), **(env or {})}
        count = self._operator_settings if as_operator else 0
        for key, value in (*_CONFIG.items(), *config, *(remote.credentials() if remote else ())):
            variables[f"GIT_CONFIG_KEY_{count}"] = key
            variables[f"GIT_CONFIG_VALUE_{count}"] = value
            count += 1
        variables["GIT_CONFIG_COUNT"] = str(count)
        limit = _NETWORK_LIMIT if remote else _LOCAL_LIMIT
        with failing_as(f"run git {args[0]}"):
            done = await run_command(["git", "-C", cwd, *args], env=variables, timeout=limit, stdin=stdin)
        # Git dies without a word only if there is no room for that either.
        words = done.stderr or ("no message, so probably no space left on device" if done.code == 128 else "")
        no_room = done.code != 0 and _NO_ROOM.search(words)
        if done.code in ok and not no_room:
            return done
        words = words or f"exit status {done.code}"
        if remote and "terminal prompts disabled" in words:
            words += "\nThe server wants other credentials: check that the token is valid and has access."
        error = GitError(str(args[0]), remote.redact(words) if remote else words)
        if done.code < 0 or no_room or (remote and _OUTAGE.search(words) and "hook declined" not in words):
            raise TransientError(str(error))
        raise error


def lines(items: Iterable[str], end: str = "\n") -> bytes:
    """Input for a command's `--stdin`."""
    return os.fsencode("".join(item + end for item in items))


def paths(output: bytes) -> list[str]:
    """The output of a command's `-z`."""
    return os.fsdecode(output).split("\0")[:-1]
