"""Each kind of GitHub has its addresses and its token."""

import os

import pytest

from fleetd.config.settings import GitHubSettings
from fleetd.github.hosts import Host, find_token
from fleetd.protocol.errors import FleetError


@pytest.mark.parametrize(
    ("url", "name", "rest", "graphql"),
    [
        ("https://api.github.com/", "github.com", "https://api.github.com", "https://api.github.com/graphql"),
        ("https://github.com", "github.com", "https://api.github.com", "https://api.github.com/graphql"),
        ("https://api.x.ghe.com", "x.ghe.com", "https://api.x.ghe.com", "https://api.x.ghe.com/graphql"),
        (
            "https://git.example/api/v3",
            "git.example",
            "https://git.example/api/v3",
            "https://git.example/api/graphql",
        ),
    ],
)
def test_addresses(url, name, rest, graphql):
    host = Host(url)
    assert (host.name, host.rest, host.graphql) == (name, rest, graphql)


@pytest.mark.anyio
async def test_where_the_token_comes_from(tmp_path):
    (gh := tmp_path / "gh").write_text('#!/bin/sh\necho "for-$4"')
    gh.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "GH_ENTERPRISE_TOKEN": "server"}
    assert await find_token(GitHubSettings(api_url="https://git.example/api/v3"), env) == "server"
    assert await find_token(GitHubSettings(api_url="https://api.x.ghe.com"), env) == "for-x.ghe.com"
    assert await find_token(GitHubSettings(token_command="echo kept"), env) == "kept"
    assert await find_token(GitHubSettings(), env | {"GITHUB_TOKEN": "b", "GH_TOKEN": "a\n"}) == "a"
    with pytest.raises(FleetError, match="did not give a token") as error:
        await find_token(GitHubSettings(token_command="echo secret; echo more"), env)
    assert "secret" not in str(error.value)
