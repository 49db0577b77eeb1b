"""The addresses of github.com, ghe.com and Enterprise Server, and the token for each."""

import shutil
from collections.abc import Mapping
from urllib.parse import urlsplit

from fleetd.config.settings import GitHubSettings
from fleetd.process.command import run_command
from fleetd.protocol.errors import FleetError

CLOUD_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
TOKEN_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", *CLOUD_TOKENS)


class Host:
    """`name` is the host of its pages and its git URLs."""

    def __init__(self, api_url: str) -> None:
        url = urlsplit(api_url.rstrip("/"))
        name = url.hostname or ""
        self.cloud = name in ("github.com", "api.github.com") or name.endswith(".ghe.com")
        self.name = name.removeprefix("api.") if self.cloud else name
        self.rest = f"https://api.{self.name}" if self.cloud else url.geturl()
        self.graphql = self.rest.removesuffix("/v3") + "/graphql"


def token_source(settings: GitHubSettings, env: Mapping[str, str]) -> str | None:
    """The name of the variable or the command that the token is taken from."""
    for variable in CLOUD_TOKENS if Host(settings.api_url).cloud else TOKEN_VARIABLES:
        if env.get(variable, "").strip():
            return variable
    if settings.token_command:
        return "github.token_command"
    return "`gh auth token`" if shutil.which("gh", path=env.get("PATH")) else None


async def find_token(settings: GitHubSettings, env: Mapping[str, str]) -> str:
    host, source = Host(settings.api_url), token_source(settings, env)
    if source in TOKEN_VARIABLES:
        return _checked(env[source].strip(), source)
    if source and settings.token_command:
        done = await run_command(["/bin/sh", "-c", settings.token_command], env=env, timeout=60)
        if done.code:
            raise FleetError(f"{source} exited with status {done.code}: {done.stderr}")
        return _checked(done.stdout.decode(errors="replace").strip(), source)
    if source:
        done = await run_command(["gh", "auth", "token", "--hostname", host.name], env=env, timeout=30)
        if not done.code:
            return _checked(done.stdout.decode(errors="replace").strip(), source)
    raise FleetError(
        f"there is no GitHub token for {host.name}.\nRun `gh auth login`, or set github.token_command, or "
        "put GH_TOKEN in secrets.env, beside the config, and run `fleetctl daemon restart`."
    )


def _checked(token: str, source: str) -> str:
    # The HTTP library would refuse it too, but with the token in its error.
    if not (token.isascii() and token.isprintable() and len(token.split()) == 1):
        raise FleetError(f"{source} did not give a token: expected one word on one line")
    return token
