"""Checks of the set-up, as the daemon sees it. None changes anything, calls a model or shows a secret."""

import os
import re
import shlex
import shutil
import ssl
from collections.abc import AsyncIterator, Callable
from functools import partial
from urllib.parse import urlsplit

import anyio

from fleetd.core.restraint import GB
from fleetd.protocol.errors import FleetError
from fleetd.protocol.types import Finding
from fleetd.store import repos
from fleetd.supervisor import doctor_accounts, secrets
from fleetd.supervisor.checkouts import known_repos
from fleetd.supervisor.services import Services

CHECK_SECONDS = 40
MIN_GIT = (2, 38)
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY")
_BUNDLES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
# A password, or a token in the user's place. A plain user name is no credential.
_LOGIN_IN_URL = re.compile(r"^(.+)\t\w+://(?:[^/@\s]*:[^/\s]+|[\w-]{32,})@", re.MULTILINE)
_RESET = "then run `fleetctl daemon restart`, or with a service, `fleetctl service install`."

Check = Callable[[Services], AsyncIterator[Finding]]


async def findings(services: Services) -> list[Finding]:
    checks: dict[str, Check] = {"config": _config, "secrets": _secrets, "git": _git}
    checks |= {f"profile {n}": partial(doctor_accounts.profile, name=n) for n in services.config.profiles}
    checks |= {"network": _network, "github": doctor_accounts.github}
    checks |= {f"repo {n}": partial(doctor_accounts.access, repo=n) for n in known_repos(services)}
    checks |= {"remotes": _remotes, "disk": _disk}
    results: dict[str, list[Finding]] = {subject: [] for subject in checks}

    async def run(subject: str) -> None:
        try:
            with anyio.fail_after(CHECK_SECONDS):
                async for finding in checks[subject](services):
                    results[subject].append(finding)
        except (FleetError, OSError) as error:
            text, _, remedy = (str(error) or f"no answer within {CHECK_SECONDS} s").partition("\n")
            remedy = remedy or "Mend that, and run `fleetctl doctor` again."
            results[subject].append(Finding(subject, "error", text, remedy))
        except Exception as error:
            # The HTTP library refuses a bad proxy in many ways, and may quote its password.
            text = f"the check failed with {type(error).__name__}"
            results[subject].append(Finding(subject, "error", text, "Check the proxy settings."))

    async with anyio.create_task_group() as tasks:
        for subject in checks:
            tasks.start_soon(run, subject)
    return [finding for result in results.values() for finding in result]


async def _config(services: Services) -> AsyncIterator[Finding]:
    if error := services.settings.error:
        yield Finding("config", "error", error, "Run `fleetctl config edit`; no new daemon starts till then.")
    else:
        yield Finding("config", "ok", str(services.places.config))


async def _secrets(services: Services) -> AsyncIterator[Finding]:
    yield Finding("secrets", "ok", secrets.listing(services.origins))
    # As the next start would.
    now = secrets.read_file(services.places.secrets)
    name = services.places.secrets.name
    held = {key: services.env[key] for key, origin in services.origins.items() if origin == name}
    if held != {key: value for key, value in now.items() if services.origins.get(key) != "secrets_command"}:
        text = f"{services.places.secrets} has changed since the daemon read it"
        yield Finding("secrets", "warning", text, "Run `fleetctl daemon restart`.")


async def _git(services: Services) -> AsyncIterator[Finding]:
    install = f"Install git {MIN_GIT[0]}.{MIN_GIT[1]} or later; if that changes PATH, {_RESET}"
    if not (path := shutil.which("git", path=services.git.env["PATH"])):
        raise FleetError(f"there is no git on the daemon's PATH\n{install}")
    version = (await services.git.run("version")).stdout.decode(errors="replace").strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < MIN_GIT:
        raise FleetError(f"{path} is {version}, which is too old\n{install}")
    yield Finding("git", "ok", f"{path}, {version}")
    try:
        author = await services.author(None)
    except FleetError as error:  # a warning, since each checkout may have its own
        yield Finding("git", "warning", "there is no global name and email", str(error))
    else:
        yield Finding("git", "ok", f"commits are by {author.name} <{author.email}>")


async def _network(services: Services) -> AsyncIterator[Finding]:
    env = {name: value for name, value in sorted(services.env.items()) if value}
    proxies = [name for name in env if name.upper() in _PROXIES]
    bundles = [name for name in (*_BUNDLES, "SSL_CERT_DIR", "GIT_SSL_CAPATH") if name in env]
    if not (proxies or bundles):
        yield Finding("network", "ok", "no proxy, and the system's certificates")
    for name in proxies:
        yield _proxy(name, env[name])
    for name in (name for name in env if proxies and name.upper() == "NO_PROXY"):
        yield Finding("proxy", "ok", f"{name} is {env[name]}")
    for name in bundles:
        try:
            if name in _BUNDLES:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(env[name])
            else:
                os.listdir(env[name].partition(os.pathsep)[0])
            yield Finding("certificates", "ok", f"{name} is {env[name]}")
        except OSError as error:
            text = f"{name} is {env[name]}, which gives no certificates: {error.strerror}"
            yield Finding("certificates", "error", text, f"Correct or unset it, {_RESET}")
    if "SSL_CERT_FILE" in env and "NODE_EXTRA_CA_CERTS" not in env:
        text = "SSL_CERT_FILE is set, but programs built on Node.js read NODE_EXTRA_CA_CERTS"
        yield Finding("certificates", "warning", text, f"Set that to the same file, {_RESET}")


def _proxy(name: str, value: str) -> Finding:
    scheme, _, rest = value.partition("://") if "://" in value else ("http", "", value)
    try:
        url = urlsplit("//" + rest.rpartition("@")[2])
        address = f"{scheme}://{url.hostname}" + (f":{url.port}" if url.port else "")
    except ValueError:
        return Finding("proxy", "error", f"{name} is not a URL", f"Write http://HOST:PORT, {_RESET}")
    if "@" in rest:
        text = f"{name} is {address}, with a login that agents get too"
        return Finding("proxy", "warning", text, "Use a login that is good for the proxy alone.")
    return Finding("proxy", "ok", f"{name} is {address}")


async def _remotes(services: Services) -> AsyncIterator[Finding]:
    clean = True
    checkouts = {repo: repos.checkout(services.db, repo) for repo in repos.names(services.db)}
    for repo, path in checkouts.items():
        if not path:
            continue
        try:
            listed = await services.git.run("remote", "--verbose", cwd=path, as_operator=True)
        except FleetError:
            clean = False
            remedy = "Run `fleetctl repo add` in its checkout, or `fleetctl repo remove` it."
            yield Finding("remotes", "warning", f"git cannot read {path}, the checkout of {repo}", remedy)
            continue
        for remote in dict.fromkeys(_LOGIN_IN_URL.findall(listed.stdout.decode(errors="replace"))):
            clean = False
            text = f"the URL of the remote {remote} in {path} holds a credential, which agents can read"
            command = shlex.join(["git", "-C", str(path), "remote", "set-url", remote, "URL"])
            yield Finding("remotes", "error", text, f"Run `{command}` without it, and revoke it.")
    if clean:
        yield Finding("remotes", "ok", "no registered checkout has a credential in a remote's URL")


async def _disk(services: Services) -> AsyncIterator[Finding]:
    least = services.config.min_free_disk_gb
    for folder in {f.stat().st_dev: f for f in (services.places.state, services.places.data)}.values():
        free = shutil.disk_usage(folder).free / GB
        text = f"{free:.1f} GB free at {folder}"
        if free < least:
            remedy = "Make room there (`fleetctl cleanup` may help), or lower min_free_disk_gb."
            yield Finding("disk", "error", f"{text}, and launches wait below {least:g} GB", remedy)
        else:
            yield Finding("disk", "ok", text)
