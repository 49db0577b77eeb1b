"""`repo`: checkouts, remembered rules and prompts."""

import os
from typing import Annotated

import typer

from fleetctl.client import connect
from fleetctl.exits import UsageError
from fleetctl.options import AsJson
from fleetctl.output import is_terminal, say, table, write_json, write_lines, write_text
from fleetd.protocol import methods
from fleetd.protocol.places import find_places
from fleetd.protocol.refs import parse_repo
from fleetd.protocol.types import Empty, RepoView

Repo = Annotated[str, typer.Argument(metavar="REPO", help="The repository, as org/repo.")]


def repo() -> None:
    """Manage checkouts, remembered rules and prompts.

    Examples:
      fleetctl repo add ~/src/api
      fleetctl repo prompt acme/api --edit
    """


def add(
    path: Annotated[str, typer.Argument(metavar="PATH", help="The checkout, if not this directory.")] = ".",
    name: Annotated[
        str | None, typer.Option("--repo", metavar="REPO", help="Its org/repo, if the remotes do not tell.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Register your checkout of a repository.

    It seeds the mirror, and supplies ignored files and your git identity. Agents do not work in it.

    Examples:
      fleetctl repo add ~/src/api
    """
    _write_one(connect().call(methods.REPO_ADD, methods.RepoAddParams(os.path.abspath(path), name)), as_json)


def list_repos(as_json: AsJson = False) -> None:
    """List the known repositories and their remembered rules.

    Examples:
      fleetctl repo list
    """
    repos = connect().call(methods.REPO_LIST, Empty())
    if as_json:
        write_json(repos)
    elif repos:
        write_lines(_table(repos))
    elif is_terminal():
        say("No repositories. Launch an agent, or run `fleetctl repo add` in a checkout.")


def remove(name: Repo) -> None:
    """Forget a repository's checkout and rules.

    No file is deleted.

    Examples:
      fleetctl repo remove acme/api
    """
    connect().call(methods.REPO_REMOVE, methods.RepoParams(name))
    say(f"Forgot the checkout and the rules of {name}.")


def revoke(
    name: Repo,
    rule: Annotated[str, typer.Argument(metavar="RULE", help="A rule as `fleetctl repo list` shows it.")],
    as_json: AsJson = False,
) -> None:
    """Forget a rule that `approve --always` remembered.

    Examples:
      fleetctl repo revoke acme/api 'Bash(psql:*)'
    """
    _write_one(connect().call(methods.REPO_REVOKE, methods.RevokeParams(name, rule)), as_json)


def prompt(
    name: Repo,
    edit: Annotated[bool, typer.Option("--edit", help="Edit it, for this repository only.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show or edit the template of an agent's first message.

    Examples:
      fleetctl repo prompt acme/api --edit
      fleetctl config unset repos.acme/api.prompt
    """
    from fleetctl import config_file
    from fleetd.config.load import load_config
    from fleetd.config.templates import template

    if not (ref := parse_repo(name)):
        raise UsageError(f"{name!r} is not a repository.\nWrite it as org/repo.")
    name = ref.name

    def in_force() -> str:
        return template(load_config(find_places().config), "prompt", name)

    if edit:
        config_file.edit_template(["repos", name, "prompt"], in_force())
    if as_json:
        write_json({"repo": name, "prompt": in_force()})
    elif not edit:
        write_text(in_force())


def _table(repos: list[RepoView]) -> list[str]:
    rows = [[view.repo, str(view.agents), view.checkout or "", ", ".join(view.rules)] for view in repos]
    return table(rows, ("REPO", "AGENTS", "CHECKOUT", "RULES"))


def _write_one(view: RepoView, as_json: bool) -> None:
    if as_json:
        write_json(view)
    else:
        write_lines(_table([view]))


SUBCOMMANDS = {"add": add, "list": list_repos, "remove": remove, "revoke": revoke, "prompt": prompt}
