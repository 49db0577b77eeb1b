"""What an agent is given of this machine: its variables, and what it may write and must not read."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from fnmatch import translate
from pathlib import Path
from typing import NamedTuple

from fleetd.config import templates
from fleetd.config.settings import Allow, Config, Profile
from fleetd.core.agent import Agent
from fleetd.core.draft import template_values
from fleetd.drivers import DRIVERS
from fleetd.drivers.base import RunSpec
from fleetd.github.hosts import TOKEN_VARIABLES
from fleetd.process.command import run_command
from fleetd.protocol.errors import FleetError, nearest
from fleetd.supervisor.services import Services

BASIC_ENV = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_*"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
    *("JAVA_HOME", "GOPATH", "GOROOT", "CARGO_HOME", "RUSTUP_HOME", "PYENV_ROOT", "NVM_DIR", "DEVELOPER_DIR"),
)  # fmt: skip

CREDENTIALS = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".config/hub"),
    *(".aws", ".azure", ".config/gcloud", ".kube", ".docker/config.json", ".vault-token", ".terraform.d"),
    *(".npmrc", ".pypirc", ".gem/credentials", ".cargo/credentials", ".cargo/credentials.toml", ".pgpass"),
    *(".claude/.credentials.json", ".claude.json", ".config/anthropic", ".codex/auth.json"),
    *(".cache/huggingface/token", ".cache/git/credential"),
    *(".password-store", ".local/share/keyrings", "Library/Keychains"),
)  # fmt: skip

_MOVED_CREDENTIALS = (
    ("GH_CONFIG_DIR", ""),
    ("XDG_CONFIG_HOME", "gh"),
    ("XDG_CONFIG_HOME", "git/credentials"),
    ("XDG_CACHE_HOME", "huggingface/token"),
    ("XDG_CACHE_HOME", "git/credential"),
    ("CARGO_HOME", "credentials.toml"),
    ("CLAUDE_CONFIG_DIR", ".credentials.json"),
)


class _Cache(NamedTuple):
    program: str
    folder: str  # the tool's own, in the home
    writable: tuple[str, ...] = ("",)  # below that folder, which may also hold programs and settings
    variable: str = ""  # moves the folder


_TOOL_CACHES = (
    _Cache("npm", ".npm"),
    _Cache("yarn", ".yarn", ("berry/cache",)),
    _Cache("pnpm", ".local/share/pnpm", ("store",)),
    _Cache("bun", ".bun", ("install/cache",)),
    _Cache("cargo", ".cargo", ("registry", "git"), "CARGO_HOME"),
    _Cache("go", "go", ("pkg",), "GOPATH"),
    _Cache("mvn", ".m2", ("repository",)),
    _Cache("gradle", ".gradle", ("caches", "wrapper")),
    _Cache("dotnet", ".nuget", ("packages",)),
)

# An outsider's issue could poison a cache that the operator later runs code from, so it gets its own.
PRIVATE_CACHES = (
    *("XDG_CACHE_HOME", "npm_config_cache", "GOPATH", "GOMODCACHE", "GRADLE_USER_HOME", "CARGO_HOME"),
)  # fmt: skip


def profile_named(config: Config, name: str) -> Profile:
    if name not in config.profiles:
        raise FleetError(f"there is no profile {name!r}; {nearest(name, config.profiles)}")
    return config.profiles[name]


def find_program(name: str, profile: Profile, env: Mapping[str, str]) -> str:
    program = os.path.expanduser(profile.command[0])
    if found := shutil.which(program, path=profile.env.get("PATH") or env.get("PATH")):
        return found
    raise FleetError(
        f"the agent program {program!r} was not found on the daemon's PATH.\nInstall it, or set "
        f"profiles.{name}.command to its full path. After changing PATH, run `fleetctl daemon restart`."
    )


async def sandbox_lack(services: Services, profile: Profile) -> str | None:
    """Why the program's sandbox cannot run here, and the remedy; None if it can."""
    programs = DRIVERS[profile.driver].sandbox_programs
    if sys.platform != "linux" or profile.permissions == "skip" or programs in services.working_sandboxes:
        return None
    if missing := [name for name in programs if not shutil.which(name, path=services.env.get("PATH"))]:
        return f"install {' and '.join(missing).replace('bwrap', 'bubblewrap')}"
    if "bwrap" in programs:
        trial = ["bwrap", "--ro-bind", "/", "/", "--proc", "/proc", "--unshare-all", "true"]
        if (done := await run_command(trial, env=services.env, timeout=10)).code:
            return f"let bubblewrap make user namespaces ({done.stderr})"
    services.working_sandboxes.add(programs)
    return None


def environment(services: Services, agent: Agent, provider: Iterable[str] = ()) -> dict[str, str]:
    """An allow-list. Without `provider`, it is what `setup` and `teardown` get."""
    profile = services.config.profiles.get(agent.profile, Profile())
    passes = re.compile("|".join(map(translate, (*BASIC_ENV, *provider, *profile.pass_env)))).match
    # No pattern lets the GitHub token through: it takes its very name.
    secret = set(TOKEN_VARIABLES) - set(profile.pass_env)
    env = {name: value for name, value in services.env.items() if passes(name) and name not in secret}
    if not agent.issue.trusted:
        env |= {name: str(_own_cache(agent) / name.lower()) for name in PRIVATE_CACHES}
    values = template_values(agent)
    env |= {
        "FLEET_AGENT": agent.name,
        "FLEET_PORT": str(values["port"]),
        "FLEET_LAST_PORT": str(values["last_port"]),
    }
    given = profile.env | services.config.repo(agent.issue.repo).env
    return env | {name: templates.fill(text, values) for name, text in given.items()}


def _own_cache(agent: Agent) -> Path:
    return Path(agent.root) / "cache"


def _shared_caches(home: Path, env: Mapping[str, str]) -> list[Path]:
    """Those of the tools that are here, since a listed folder gets made."""
    caches = [home / ".cache", Path(env.get("XDG_CACHE_HOME", ""))]
    if sys.platform == "darwin":
        caches.append(home / "Library/Caches")
    for tool in _TOOL_CACHES:
        folder = Path(env.get(tool.variable, "").partition(os.pathsep)[0] or home / tool.folder)
        if os.path.isdir(folder) or shutil.which(tool.program, path=env.get("PATH")):
            caches += [folder / below for below in tool.writable]
    return [cache for cache in dict.fromkeys(caches) if cache.is_absolute()]


async def run_spec(services: Services, agent: Agent, profile: Profile, session: str) -> RunSpec:
    home, places, env = Path.home(), services.places, services.env
    allow = services.config.repo(agent.issue.repo).allow
    paths, sockets = (tuple(map(os.path.expanduser, entries)) for entries in (allow.paths, allow.sockets))
    secrets = [home / name for name in CREDENTIALS]
    secrets += [Path(env[name]) / below for name, below in _MOVED_CREDENTIALS if name in env]
    secrets = [path for path in dict.fromkeys(secrets) if path.is_absolute() and str(path) not in paths]
    hidden = [places.socket, places.config, places.secrets, places.state]
    if agent.issue.trusted:
        caches = _shared_caches(home, environment(services, agent))
    else:
        caches = [_own_cache(agent)]
        _own_cache(agent).mkdir(exist_ok=True)
        hidden += filter(None, [services.checkout(agent.issue.repo)])
        if not Path(agent.root).is_relative_to(services.agents_root(trusted=True)):
            hidden.append(services.agents_root(trusted=True))
    # To keep an absent path from being written, a sandbox puts a stand-in there or at its absent parent.
    # In a cache, that would break the tool that owns the folder, for the operator too.
    in_caches = [path for path in secrets if any(map(path.is_relative_to, caches))]
    return RunSpec(
        profile=profile,
        session=session,
        resume=agent.session is not None,
        worktree=Path(agent.worktree),
        git_dir=services.workspace(agent).git_dir,
        sandbox=await sandbox_lack(services, profile) is None,
        allow=Allow(allow.hosts, sockets, paths),
        caches=tuple(caches),
        hidden=(*hidden, *(path for path in secrets if path not in in_caches)),
        unreadable=tuple(in_caches),
        trust_repo=agent.issue.can_push,
    )
