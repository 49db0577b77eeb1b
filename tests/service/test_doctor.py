"""`doctor`, with the real agent program."""

import json

import pytest


@pytest.fixture
def doctor(world):
    model = world.use_real_claude()

    def run(**options):
        done = world.ctl("doctor", "--json", check=False, **options)
        findings = json.loads(done.stdout)
        assert done.returncode == any(found["level"] == "error" for found in findings)
        assert all(found["remedy"] for found in findings if found["level"] != "ok")
        assert "s3cret" not in done.stdout + world.log() and world.github.token not in done.stdout
        assert not model.requests
        return "\n".join(f"{f['level']} {f['subject']}: {f['text']} {f['remedy']}" for f in findings)

    return run


def test_a_sound_set_up(world, github, doctor):
    world.ctl("repo", "add", world.checkout(github.repo("acme/api")))
    report = doctor()
    assert [line.partition(":")[0] for line in report.splitlines() if line[:2] != "ok"] == ["warning service"]
    for words in (
        "git version",
        "API key from ANTHROPIC_API_KEY",
        "operator on",
        "repo, workflow",
        "may push",
    ):
        assert words in report
    assert "ok\tdisk\t" in world.ctl("doctor").stdout


def test_each_profile_has_its_own_login(world, doctor):
    (folder := world.home / "work").mkdir()
    login = {"accessToken": "s3cret", "scopes": ["user:inference"], "subscriptionType": "max"}
    (folder / ".credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    real = world.settings["profiles"]["claude"]
    work = real | {"env": real["env"] | {"CLAUDE_CONFIG_DIR": str(folder)}, "permissions": "skip"}
    world.configure(profiles={"work": work, "gone": {"command": ["no-such-agent"]}})
    world.start_daemon({"ANTHROPIC_API_KEY": None})
    report = doctor()  # this shell has a key, but the daemon has none
    assert "error profile claude: it is not logged in" in report
    assert "ok profile work: logged in, on a subscription (max)" in report
    assert "error profile gone: the agent program 'no-such-agent' was not found" in report
    assert "warning sandbox: profile work skips" in report


def test_what_is_wrong_is_named_and_no_secret_is(world, github, doctor, secrets):
    checkout = world.checkout(github.repo("acme/api", permission="read"))
    for name, login in {"leaky": "me:s3cret", "bare": "s3cret" * 7, "plain": "me"}.items():
        world.git(checkout, "remote", "add", name, github.url.replace("//", f"//{login}@") + "/acme/x.git")
    github.scopes = ["repo"]
    world.configure(min_free_disk_gb=1e9, repos={"acme/gone": {}})
    proxy = github.url.replace("//", "//me:s3cret@")
    world.start_daemon({"HTTPS_PROXY": proxy, "NODE_EXTRA_CA_CERTS": str(world.config_path)})
    world.ctl("repo", "add", checkout)
    secrets("NEW=s3cret")
    report = doctor()
    for words in (
        *("remote leaky", "remote bare", "scope workflow", "error disk", "error repo acme/gone"),
        *("may not push", f"HTTPS_PROXY is {github.url}, with a login", "error certificates", "has changed"),
    ):
        assert words in report
    assert "remote plain" not in report


def test_a_refused_token(doctor):
    assert "refused the token" in doctor(env={"GH_TOKEN": "s3cret"})


def test_a_proxy_that_is_no_url(world, doctor):
    assert "error proxy" in doctor(env={"HTTP_PROXY": "http://me:s3cret@127.0.0.1:port"})
    assert "unknown" in world.ctl("daemon", "status").stdout


def test_with_a_daemon_that_cannot_start(doctor, secrets):
    secrets("A=s3cret", 0o644)
    report = doctor()
    assert "error daemon" in report and "chmod 600" in report
    assert "ok git" in report and "ok profile claude" in report and "warning service" in report
