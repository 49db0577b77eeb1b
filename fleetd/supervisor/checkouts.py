"""The repositories that the daemon knows, and the operator's checkouts of them."""

from pathlib import Path

from fleetd.protocol.errors import Code, FleetError, nearest
from fleetd.protocol.refs import parse_repo
from fleetd.protocol.types import RepoView
from fleetd.store import repos
from fleetd.supervisor.services import Services
from fleetd.workspace.checkout import find_checkout

# In a clone of a fork, the issues are upstream.
_PREFERRED = ("upstream", "origin")


async def look_around(services: Services, cwd: str | None) -> tuple[Path | None, list[str]]:
    """The operator's checkout that holds a directory, and its remotes on our GitHub, the likeliest first."""
    directory = Path(cwd or "")
    if not (directory.is_absolute() and directory.is_dir()) or directory.is_relative_to(services.places.data):
        return None, []
    if not (checkout := await find_checkout(services.git, directory)):
        return None, []
    names = [*(name for name in _PREFERRED if name in checkout.remotes), *checkout.remotes]
    found = (parse_repo(checkout.remotes[name]) for name in dict.fromkeys(names))
    return checkout.path, [ref.name for ref in found if ref and ref.host == services.github.host.name]


def known_repos(services: Services) -> list[str]:
    names = [*services.config.repos, *repos.names(services.db)]
    names += [agent.issue.repo for agent in services.ledger.agents.values()]
    return sorted({name.lower(): name for name in names}.values(), key=str.lower)


def repo_name(text: str) -> str:
    if not (ref := parse_repo(text)):
        raise FleetError(f"{text[:200]!r} is not a repository; write org/repo")
    return ref.name


def known_repo(services: Services, text: str) -> str:
    known = {name.lower(): name for name in known_repos(services)}
    if (name := repo_name(text).lower()) not in known:
        raise FleetError(f"{name} is not a known repository" + (f"; {nearest(name, known)}" if known else ""))
    return known[name]


async def register(services: Services, directory: str, repo: str | None) -> str:
    path, remotes = await look_around(services, directory)
    if not path:
        raise FleetError(f"{directory} is not in a git checkout of yours")
    if not (repo or remotes):
        raise FleetError(
            f"{path} has no remote on {services.github.host.name}.\nName its repository with --repo."
        )
    name = repo_name(repo) if repo else remotes[0]
    repos.set_checkout(services.db, name, path)
    return name


def repo_view(services: Services, name: str) -> RepoView:
    checkout = repos.checkout(services.db, name)
    agents = sum(agent.issue.repo.lower() == name.lower() for agent in services.ledger.agents.values())
    return RepoView(name, str(checkout) if checkout else None, agents, repos.rules(services.db, name))


def resolve_repo(services: Services, text: str, host: str | None, remotes: list[str]) -> str:
    """`text` is `org/repo`, the name alone of a known repository, or empty for that of the checkout."""
    if host not in (None, ours := services.github.host.name):
        raise FleetError(
            f"that is on {host}, but the daemon talks to {ours}.\nSet github.api_url to change that."
        )
    if "/" in text or (not text and remotes):
        return text or remotes[0]
    known = {repo.lower(): repo for repo in (*remotes, *known_repos(services))}
    fits = [repo for key, repo in known.items() if key.partition("/")[2] == text.lower()]
    if len(fits) != 1:
        why = f"{text} could be {' or '.join(fits)}" if fits else "it is not clear which repository is meant"
        raise FleetError(f"{why}.\nGive it as org/repo, or run this inside a checkout.", Code.INVALID_PARAMS)
    return fits[0]


def named_repo(services: Services, text: str, remotes: list[str]) -> str:
    if ref := parse_repo(text):
        return resolve_repo(services, ref.name, ref.host, remotes)
    return resolve_repo(services, repo_name(text) if "/" in text else text.strip(), None, remotes)
