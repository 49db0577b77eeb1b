"""Checks of the two accounts that the fleet works with: the agent program's, and GitHub's."""

import shlex
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from msgspec import DecodeError, Struct, json

from fleetd.core.agent import Agent, Issue
from fleetd.core.change import Change
from fleetd.drivers import DRIVERS
from fleetd.github.client import Refused
from fleetd.github.hosts import token_source
from fleetd.process.command import run_command
from fleetd.protocol.errors import FleetError, TransientError
from fleetd.protocol.types import Finding
from fleetd.supervisor import confinement, secrets
from fleetd.supervisor.services import Services

PROGRAM_SECONDS = 20
_SCOPES = {
    "repo": "it cannot reach private repositories",
    "workflow": "it cannot push a change to a workflow",
}


class _Login(Struct, rename="camel"):
    """What `claude auth status` prints."""

    logged_in: bool
    auth_method: str = ""
    api_provider: str = ""
    api_key_source: str | None = None
    subscription_type: str | None = None
    email: str | None = None


def _agent_environment(services: Services, name: str) -> dict[str, str]:
    """That of an agent of this profile, on a repository with no settings of its own."""
    driver = services.config.profiles[name].driver
    issue = Issue(id="", repo="", repo_url="", number=0, title="", can_push=True, trusted=True)
    nobody = Agent(
        id=0, key="", name="doctor", issue=issue, profile=name, driver=driver,
        branch="", root="/", worktree="/", change=Change(key="", branch="", base=""),
    )  # fmt: skip
    env = confinement.environment(services, nobody, DRIVERS[driver].provider_env)
    return env | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


async def profile(services: Services, name: str) -> AsyncIterator[Finding]:
    subject, settings = f"profile {name}", services.config.profiles[name]
    if settings.permissions == "skip":
        text = f"profile {name} skips every check, so its agents can do all that you can"
        yield Finding("sandbox", "warning", text, f'Set profiles.{name}.permissions to "guarded".')
    elif lack := await confinement.sandbox_lack(services, settings):
        text = f"profile {name} has none here, so each command asks for approval"
        yield Finding("sandbox", "warning", text, f"To have one, {lack}.")
    else:
        yield Finding("sandbox", "ok", f"profile {name} runs commands in one")

    command = [confinement.find_program(name, settings, services.env), *settings.command[1:]]
    env = _agent_environment(services, name)
    done = await run_command([*command, "--version"], env=env, timeout=PROGRAM_SECONDS, cwd=Path("/"))
    if done.code:
        raise FleetError(
            f"`{command[0]} --version` exited with status {done.code}\n"
            f"Run it yourself to see why; reinstall it, or correct profiles.{name}.command."
        )
    yield Finding(subject, "ok", f"{command[0]}, {done.stdout.decode(errors='replace').strip()[:100]}")

    done = await run_command([*command, "auth", "status"], env=env, timeout=PROGRAM_SECONDS, cwd=Path("/"))
    try:
        login = json.decode(done.stdout, type=_Login)
    except DecodeError:
        text = "login and billing are unknown: `auth status` gave no answer"
        yield Finding(subject, "warning", text, f"Update the program, or check profiles.{name}.command.")
        return
    if (hold := services.ledger.fleet.account(name).hold) and hold.cause == "login":
        yield Finding(
            subject, "error", f"its login was refused: {hold.text}", "Log in again, or replace the key."
        )
    elif login.logged_in:
        yield Finding(subject, "ok", _billing(login, env))
    else:
        folder = f"CLAUDE_CONFIG_DIR={shlex.quote(env[key])} " if (key := "CLAUDE_CONFIG_DIR") in env else ""
        raise FleetError(
            f"it is not logged in\nRun `{folder}{shlex.quote(command[0])} auth login`, or put "
            f"ANTHROPIC_API_KEY in {services.places.secrets} and run `fleetctl daemon restart`."
        )


def _billing(login: _Login, env: Mapping[str, str]) -> str:
    if login.auth_method == "third_party":
        return f"billed by use, through {login.api_provider}"
    if login.api_key_source:
        return f"billed by use, to the API key from {login.api_key_source}, and not to any subscription"
    if login.auth_method == "claude.ai":
        plan = f" ({login.subscription_type})" if login.subscription_type else ""
        return f"logged in{f' as {login.email}' if login.email else ''}, on a subscription{plan}"
    # The program calls both of these an `oauth_token`.
    if env.get("ANTHROPIC_AUTH_TOKEN"):
        return "logged in by ANTHROPIC_AUTH_TOKEN; billing is up to whoever issued it"
    if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return "logged in by CLAUDE_CODE_OAUTH_TOKEN, on a subscription"
    return f"logged in by {login.auth_method}; billing is unknown"


async def github(services: Services) -> AsyncIterator[Finding]:
    client = services.github
    try:
        account = await secrets.github_account(services)
    except TransientError as error:
        remedy = "Check the network, the proxy and certificate settings, and github.api_url."
        raise FleetError(str(error) if "\n" in str(error) else f"{error}\n{remedy}") from error
    source = token_source(services.config.github, services.env)
    yield Finding("github", "ok", f"{account} on {client.host.name}, by {source}")
    if (await client.token()).startswith("github_pat_"):
        text = "a fine-grained token cannot read check runs, or work for more than one owner"
        yield Finding("token", "warning", text, "Use `gh auth login`, or a classic token.")
    elif (scopes := await client.scopes()) is not None:
        yield Finding("token", "ok", f"its scopes are {', '.join(scopes) or 'none'}")
        for scope in (scope for scope in _SCOPES if scope not in scopes):
            remedy = f"Run `gh auth refresh --scopes {scope}`, or give the token that scope."
            yield Finding("token", "warning", f"without the scope {scope}, {_SCOPES[scope]}", remedy)


async def access(services: Services, repo: str) -> AsyncIterator[Finding]:
    subject = f"repo {repo}"
    try:
        found = await services.github.get(f"/repos/{repo}")
    except Refused as error:
        remedy = "Check the name, and give the token access; an organisation may ask for single sign-on."
        yield Finding(subject, "error", f"the token cannot read it: {error}", remedy)
    except FleetError:
        yield Finding(subject, "warning", "it could not be checked", "Mend what is said of github first.")
    else:
        if found.get("permissions", {}).get("push"):
            yield Finding(subject, "ok", "the account may push to it")
        else:
            text = "the account may not push to it, so pull requests come from a fork"
            yield Finding(subject, "warning", text, "Ask for write access, if fleetd is to merge them.")
