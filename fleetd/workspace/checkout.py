"""Read the operator's own checkout: its remotes, and who commits there."""

import os
import re
from pathlib import Path

from msgspec import Struct

from fleetd.protocol.errors import FleetError
from fleetd.workspace.git import Git, GitError, Identity, paths


class Checkout(Struct, frozen=True):
    path: Path
    remotes: dict[str, str]  # name to URL, without any password


class Author(Identity, frozen=True):
    signing: dict[str, str] | None = None  # git's settings for it, if the operator signs commits


async def find_checkout(git: Git, cwd: Path) -> Checkout | None:
    """The checkout that holds `cwd`, if there is one that git accepts."""
    cwd = cwd.resolve()
    top = next((folder for folder in (cwd, *cwd.parents) if os.path.exists(folder / ".git")), None)
    if top is None:
        return None
    try:
        listed = await git.run("remote", "--verbose", cwd=top, as_operator=True)
    except GitError:
        return None
    remotes = re.findall(r"^(.+)\t(.+) \(fetch\)", listed.stdout.decode(errors="replace"), re.MULTILINE)
    return Checkout(top, {name: re.sub(r"^(https?://)[^/]*@", r"\1", url) for name, url in remotes})


async def read_author(git: Git, checkout: Path | None) -> Author:
    """From git's config as seen in `checkout`, or outside any; failing that, from GIT_AUTHOR_ variables."""
    listed = await git.run(
        "config",
        "--null",
        "--get-regexp",
        r"^(user|author|gpg)\.|^commit\.gpgsign$",
        cwd=checkout if checkout and checkout.is_dir() else "/",
        as_operator=True,
        ok=(0, 1),
    )
    config: dict[str, str] = {}
    for entry in paths(listed.stdout):
        key, has_value, value = entry.partition("\n")
        config[key] = value if has_value else "true"
    name, email = (
        config.get(f"author.{part}")
        or config.get(f"user.{part}")
        or git.env.get(f"GIT_AUTHOR_{part.upper()}")
        for part in ("name", "email")
    )
    if not name or not email:
        raise FleetError(
            "git has no name and email for the agent's commits. Set them with "
            "`git config --global user.name NAME` and `git config --global user.email ADDRESS`."
        )
    if config.get("commit.gpgsign", "").lower() in ("", "false", "no", "off", "0"):
        return Author(name, email)
    return Author(name, email, {k: v for k, v in config.items() if k.startswith(("gpg.", "user.signingkey"))})
