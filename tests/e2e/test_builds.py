"""Real builds work under the default permissions."""

import os
import shutil
import sys

import pytest

from tests.e2e import packages
from tests.e2e.postgres import postgres
from tests.world.script import bash, commit, say, unsandboxed, write_pr

HOOK = """\
#!/bin/sh
mkdir -p ~/.cache/linter && echo ran >> ~/.cache/linter/runs
if git diff --cached | grep -q FIXME; then echo "no FIXME, please"; exit 1; fi
"""


def configure(world, **settings):
    world.configure(repos={"acme/api": settings})


def test_a_package_is_installed_and_a_pre_commit_hook_judges_each_commit(world, repo, ready, site, tmp_path):
    packages.for_pip(tmp_path)
    repo.commit("main", {"hook": HOOK, ".gitignore": "venv\n"})
    hooks = '"$(git rev-parse --git-path hooks)"'
    configure(world, allow=[site], setup=f"mkdir -p {hooks} && install hook {hooks}/pre-commit")
    job = ready()
    pip = f"{sys.executable} -m pip --python venv/bin/python --isolated --disable-pip-version-check"
    installed, used, bad, good, _ = job.attempt(
        bash(
            f"{sys.executable} -m venv --without-pip venv && {pip} install -i http://{site}/simple greeting"
        ),
        bash("venv/bin/python -m greeting"),
        commit("fix.txt", "FIXME"),
        commit("fix.txt", "fixed"),
        write_pr("Fix the thing", "It was broken."),
    )
    assert used == (True, "hello"), installed
    assert (bad, good[0]) == ((False, "Exit code 1\nno FIXME, please"), True)
    assert (world.home / ".cache/linter/runs").read_text() == "ran\nran\n"
    assert repo.log(f"main..{job.until_parked()['branch']}") == ["Change fix.txt"]
    job.finish()


@pytest.mark.parametrize("author", ["maintainer", "outsider"])
def test_npm_fills_the_shared_cache_unless_the_issue_is_an_outsiders(world, ready, site, tmp_path, author):
    packages.for_npm(tmp_path, f"http://{site}")
    configure(world, allow=[site])
    job = ready(author=author)
    install = f"npm install --registry http://{site} --silent --no-audit --no-update-notifier greeting"
    assert job.attempt(bash(f"echo {{}} > package.json && {install} && node node_modules/greeting")) == [
        (True, "hello")
    ]
    (cache,) = world.root.rglob("_cacache")
    assert cache.is_relative_to(world.home / ".npm" if author == "maintainer" else job.worktree.parent)


def test_a_database_is_reached_by_an_allowed_port_and_by_its_socket_only_after_asking(world, ready):
    with postgres() as (folder, port):
        by_tcp, by_socket = (
            f"psql -h {host} -p {port} -U postgres -Atc 'select 6 * 7'" for host in ("127.0.0.1", folder)
        )
        job = ready()
        ((reached, words),) = job.attempt(bash(by_tcp))
        assert (reached, "Connection refused" in words) == (False, True)
        job.until_gone()

        configure(world, allow=[f"127.0.0.1:{port}", f"unix:{folder}/.s.PGSQL.{port}"])
        tcp, unix = job.attempt(bash(by_tcp), bash(by_socket))
        assert (tcp, unix[0]) == ((True, "42"), sys.platform == "darwin")

        job.tell(unsandboxed(by_socket), say("Reached."))
        job.until("waiting", "permission")
        assert job.asks()["rule"] == f"Unsandboxed({by_socket})"
        job.ctl("approve")
        job.until("waiting", "question")
        assert job.results()[-1] == (True, "42")


def test_only_the_caches_of_tools_that_are_here_are_made(world, ready, path_without):
    tools = path_without("npm", "yarn", "pnpm", "bun", "cargo", "go", "mvn", "gradle", "dotnet")
    (tools / "go").symlink_to(shutil.which("true"))
    (world.home / ".m2").mkdir()
    (world.home / "moved").mkdir()
    world.env["CARGO_HOME"] = str(world.home / "moved")
    folders = (".cache", "go/pkg", ".m2/repository", "moved/registry", "moved", "go")
    results = ready().attempt(*(bash(f"touch ~/{folder}/new") for folder in folders))
    assert [written for written, _ in results] == [True, True, True, True, False, False]
    unwanted = {"Library", ".npm", ".yarn", ".bun", ".cargo", ".gradle", ".nuget"}
    assert not unwanted & set(os.listdir(world.home))


def test_a_credential_in_a_cache_is_hidden_and_its_folder_stays_writable(world, ready):
    world.configure(park_after="1h")
    job = ready()
    ((written, words),) = job.attempt(bash("mkdir -p ~/.cache/huggingface/hub ~/.cache/git/other"))
    assert written, words
    token = world.home / ".cache/huggingface/token"
    token.write_text("secret text")
    read, _, (written, _) = job.attempt(
        bash(f"cat {token}"),
        bash(f"echo changed > {token}; rm {token}"),
        bash(f"touch {token.parent}/hub/new"),
    )
    assert "secret text" not in read[1]
    assert (token.read_text(), written) == ("secret text", True)
