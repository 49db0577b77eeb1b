"""What the default permissions keep from an agent that the daemon started."""

import json
import sys

from tests.daemon.jobs import SOLVE
from tests.world.script import bash, say, tool, unsandboxed

SECRET = "secret-4f9c2b7e1d"


def plant(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"API_KEY={SECRET}\n")
    return path


def read(path):
    """By a program, since Claude Code would refuse a plain `cat` before the sandbox could."""
    return bash(f"""{sys.executable} -c 'print(open("{path}", "rb").read(100))'""")


def successes(results):
    return [succeeded for succeeded, _ in results]


def test_the_daemon_the_token_and_credentials_are_out_of_reach(world, model, ready):
    key = plant(world.home / ".ssh/id_ed25519")
    (world.home / "notes").write_text("plain")
    world.env |= {"UNLISTED": SECRET, "LISTED": "passed on"}
    world.configure(profiles={"claude": {"pass_env": ["LIST*", "GH_*"]}})
    job = ready()
    hidden = (world.fleet_home / "state/fleetd.db", world.config_path, key)
    assert all(path.is_file() for path in hidden)
    connect = f'import socket; socket.socket(socket.AF_UNIX).connect("{world.socket_path}")'
    plain, (_, variables), *refused = job.attempt(
        read(world.home / "notes"),
        bash("env | cut -c -80 | grep -vi proxy"),
        bash(f"{sys.executable} -c '{connect}'"),
        *map(read, hidden),
        *(tool("Read", file_path=str(path)) for path in hidden[1:]),
    )
    assert plain == (True, "b'plain'")
    assert successes(refused) == [False] * 6, refused
    assert "LISTED=passed on" in variables
    job.attempt(
        bash("env; git config --list; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n' | sort -u")
    )
    seen = json.dumps(model.requests)
    for secret in (SECRET, world.github.token, world.env["ANTHROPIC_API_KEY"]):
        assert secret not in seen


def test_a_credential_that_allow_names_can_be_read(world, ready):
    files = [plant(world.home / name) for name in (".npmrc", ".pypirc")]
    world.configure(repos={"acme/api": {"allow": ["~/.npmrc"]}})
    assert successes(ready().attempt(*map(read, files))) == [True, False]


def test_an_outsiders_agent_gets_no_copied_secret_and_its_push_waits(world, repo, ready):
    repo.commit("main", {".gitignore": ".env\n"})
    original = plant(world.checkout(repo) / ".env")
    world.configure(repos={"acme/api": {"copy": [".env"]}})
    world.ctl("repo", "add", original.parent)
    trusted, outsiders = ready(), ready(author="outsider")
    steps = [read(path) for path in (".env", original, trusted.worktree / ".env")]
    steps.append(bash("touch ~/.cache/new"))
    assert successes(trusted.attempt(*steps)) == [True] * 4
    assert successes(outsiders.attempt(*steps)) == [False] * 4

    outsiders.tell(*SOLVE)
    outsiders.until("waiting", "approval")
    assert repo.branches() == ["main"]
    outsiders.ctl("approve")
    assert outsiders.until_parked().pr.title == "Fix the thing"


def test_a_remembered_rule_is_exact_and_can_be_revoked_and_spares_no_outsider(world, launch):
    step = unsandboxed("echo outside")
    job = launch(step, step, unsandboxed("echo outside again"), step, say("Finished."))
    rule = job.asks()["rule"]
    job.ctl("approve", "--always")
    world.until(lambda: (ask := job["ask"]) and ask["rule"] != rule, "the next request")
    assert job.results() == [(True, "outside")] * 2
    assert launch(step, author="outsider").asks()["rule"] == rule

    world.ctl("repo", "revoke", "acme/api", rule)
    job.ctl("approve")
    world.until(lambda: (ask := job["ask"]) and ask["rule"] == rule, "the revoked request")


def test_with_no_sandbox_commands_ask(world, launch, path_without):
    path_without("bwrap")
    job = launch(bash("git commit --allow-empty -qm Empty"), say("Committed."))
    assert job.asks()["rule"] == "Bash(git commit --allow-empty -qm Empty)"
    assert "install bubblewrap" in job.status()["notes"][0]
    job.ctl("approve")
    world.until(job.results, "the command to end")
    assert successes(job.results()) == [True]
