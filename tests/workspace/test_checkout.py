"""What is read from the operator's checkout and settings."""

import pytest

from fleetd.protocol.errors import FleetError
from fleetd.workspace.checkout import Author, Checkout, find_checkout, read_author
from fleetd.workspace.git import Git

pytestmark = pytest.mark.anyio


async def test_finds_the_checkout_from_a_subfolder_whatever_git_dir_says(world, repo):
    path = world.checkout(repo, world.home / "my code")
    (path / "deep").mkdir()
    world.git(path, "remote", "add", "fork", "https://operator:hunter2@github.invalid/operator/api")
    git = Git(world.env | {"GIT_DIR": "/nowhere"})
    remotes = {"origin": repo.git_url, "fork": "https://github.invalid/operator/api"}
    assert await find_checkout(git, path / "deep") == Checkout(path, remotes)
    assert await find_checkout(git, world.home) is None
    assert await find_checkout(git, world.home / "gone") is None


async def test_the_checkout_decides_the_author_and_the_signing(world, git, repo):
    path = world.checkout(repo)
    for key, value in {"user.email": "work@x.invalid", "commit.gpgSign": "yes", "gpg.format": "ssh"}.items():
        world.git(path, "config", key, value)
    assert await read_author(git, path) == Author("Operator", "work@x.invalid", {"gpg.format": "ssh"})
    assert await read_author(git, None) == Author("Operator", "operator@example.invalid")
    assert await read_author(git, world.home / "gone") == await read_author(git, None)


async def test_with_no_config_the_author_comes_from_the_environment(world, git):
    (world.home / ".gitconfig").unlink()
    with pytest.raises(FleetError, match=r"git config --global user\.name"):
        await read_author(git, None)
    git = Git(world.env | {"GIT_AUTHOR_NAME": "Operator", "GIT_AUTHOR_EMAIL": "env@x.invalid"})
    assert await read_author(git, None) == Author("Operator", "env@x.invalid")
