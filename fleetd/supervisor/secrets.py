"""The daemon's secrets: reading them at start, and saying which it holds without showing any."""

import io
import os
import pwd
import re
import shlex
import stat
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import anyio

from fleetd.config.settings import Config
from fleetd.drivers import DRIVERS
from fleetd.github.hosts import TOKEN_VARIABLES, token_source
from fleetd.process.command import run_command
from fleetd.protocol.errors import FleetError
from fleetd.protocol.types import Credentials
from fleetd.supervisor.services import Services

COMMAND_SECONDS = 60
ACCOUNT_SECONDS = 1.0
_TUNING = re.compile(r"_MODEL$|_REGION|_BETAS$|_RETRIES$|_TIMEOUT")


async def load(file: Path, config: Config, env: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The environment with the secrets on top, and where each credential in it came from."""
    patterns = wanted(config)
    origins = {
        name: "environment"
        for name, value in env.items()
        if (value and any(fnmatchcase(name, pattern) for pattern in patterns) and not _TUNING.search(name))
        or (name.lower().endswith("_proxy") and "@" in value)
    }
    secrets = read_file(file)
    origins |= dict.fromkeys(secrets, file.name)
    if config.secrets_command:
        printed = await _run(config.secrets_command, {**env, **secrets})
        origins |= dict.fromkeys(printed, "secrets_command")
        secrets |= printed
    return {**env, **secrets}, dict(sorted(origins.items()))


def wanted(config: Config) -> list[str]:
    """Patterns of the variables that decide whose accounts are used."""
    patterns = [*TOKEN_VARIABLES, "GH_CONFIG_DIR"]
    for profile in config.profiles.values():
        patterns += [*DRIVERS[profile.driver].provider_env, *profile.pass_env]
    return list(dict.fromkeys(patterns))


def listing(origins: Mapping[str, str]) -> str:
    return ", ".join(f"{name} ({origin})" for name, origin in origins.items()) or "none"


def read_file(path: Path) -> dict[str, str]:
    if not os.path.lexists(path):
        return {}
    found = path.stat()
    if found.st_uid != os.geteuid() or not stat.S_ISREG(found.st_mode):
        raise FleetError(f"{path} is not a file of your own, so it was not read.\nReplace it with one.")
    if found.st_mode & 0o077:
        raise FleetError(
            f"{path} is open to other users (mode {stat.S_IMODE(found.st_mode):04o}), so it was not read.\n"
            f"Run `chmod 600 {shlex.quote(str(path))}`."
        )
    return _parse(path.read_bytes(), str(path))


async def _run(command: str, env: Mapping[str, str]) -> dict[str, str]:
    remedy = "Run it yourself to see why; its output is not shown, as it may hold a secret."
    try:
        done = await run_command(["/bin/sh", "-c", command], env=env, timeout=COMMAND_SECONDS)
    except FleetError as error:
        raise FleetError(f"secrets_command failed: {error}.\n{remedy}") from error
    if done.code:
        raise FleetError(f"secrets_command exited with status {done.code}.\n{remedy}")
    return _parse(done.stdout, "the output of secrets_command")


def _parse(data: bytes, source: str) -> dict[str, str]:
    # Not `dotenv_values`, which passes over a line that it cannot read.
    from dotenv.parser import parse_stream

    values = {}
    for name, value, original, error in parse_stream(io.StringIO(os.fsdecode(data).removeprefix("\ufeff"))):
        if name and name.isidentifier() and value is not None and "\0" not in value:
            values[name] = value
        elif name or error:
            blank = original.string.removesuffix(original.string.lstrip())
            line = original.line + blank.count("\n")
            raise FleetError(
                f"line {line} of {source} is not NAME=value in UTF-8.\nCorrect it, or start it with #."
            )
    return values


async def github_account(services: Services) -> str:
    return str((await services.github.query("viewer")).whole()["viewer"]["login"])


async def credentials(services: Services) -> Credentials:
    """The account is unknown if GitHub does not name it at once."""
    account = None
    with anyio.move_on_after(ACCOUNT_SECONDS), suppress(Exception):  # `doctor` says why
        account = await github_account(services)
    user = str(os.geteuid())
    with suppress(KeyError):  # a container may run as a user with no name
        user = pwd.getpwuid(os.geteuid()).pw_name
    source = token_source(services.config.github, services.env)
    return Credentials(user, "FLEET_SERVICE" in os.environ, account, source, services.origins)
