"""Where the daemon's secrets come from, and that only their names are ever shown."""

import psutil
import pytest


def test_the_command_outranks_the_file_and_the_file_the_environment(world, fleet, secrets):
    secrets(
        f"\ufeff# mine\r\n\nexport GH_TOKEN = '{world.github.token}'  # work\r\n"
        'APP_A="two\nlines ${HOME} $x"\nAPP_B=file\nUNLISTED=s3cret\nANTHROPIC_API_KEY=s3cret'
    )
    world.configure(
        secrets_command='echo "APP_B=command-$APP_B"', profiles={"claude": {"pass_env": ["APP_*"]}}
    )
    world.start_daemon({"GH_TOKEN": "stale", "APP_C": "shell"})
    env = psutil.Process(world.agent(fleet.agent("WORK"))["pid"]).environ()
    assert (env["APP_A"], env["APP_B"]) == ("two\nlines ${HOME} $x", "command-file")
    assert not env.keys() & {"GH_TOKEN", "UNLISTED"}
    held = world.ctl_json("daemon", "status")["credentials"]
    assert (held["github_account"], held["github_token_from"], held["service"]) == (
        "operator",
        "GH_TOKEN",
        False,
    )
    origins = [held["variables"][f"APP_{letter}"] for letter in "ABC"]
    assert origins == ["secrets.env", "secrets_command", "environment"]
    shown = world.log() + world.ctl("daemon", "status").stdout
    assert shown.count("GH_TOKEN (secrets.env)") == 2
    shown += (world.fleet_home / "state/daemon.json").read_text()
    assert "s3cret" not in shown and world.github.token not in shown


@pytest.mark.parametrize(
    ("text", "mode", "command", "words"),
    [
        ("A=s3cret", 0o640, None, "chmod 600"),
        ("A=1\n\ns3cret\n", 0o600, None, "line 3 of"),
        ('A="s3cret\n', 0o600, None, "line 1 of"),
        ("A=s3cret\0", 0o600, None, "line 1 of"),
        ("A=s3cret", 0o600, "echo $A; echo $A >&2; exit 7", "status 7"),
        ("A=s3cret", 0o600, "echo $A", "line 1 of the output"),
    ],
)
def test_bad_secrets_are_refused_unshown(world, secrets, text, mode, command, words):
    secrets(text, mode)
    world.configure(secrets_command=command)
    done = world.ctl("status", check=False)
    assert done.returncode == 3 and words in done.stderr
    assert "s3cret" not in done.stderr + world.log()


def test_restart_keeps_the_daemon_if_the_file_would_be_refused(world, secrets):
    pid = world.start_daemon()
    secrets("A=s3cret", 0o644)
    assert "chmod 600" in world.ctl("daemon", "restart", check=False).stderr and world.daemon_pid() == pid


def test_starting_on_demand_says_what_the_shell_lent(world, secrets):
    secrets("ANTHROPIC_API_KEY=s3cret")
    [line] = world.ctl("daemon", "start", env={"OTHER_TOKEN": "x"}).stderr.splitlines()
    assert "this shell's GH_TOKEN for" in line and world.github.token not in line
    assert world.ctl("daemon", "start").stderr == ""


def test_status_answers_while_github_hangs(world, github):
    world.start_daemon()
    with github.hold("Viewer"):
        assert "account\tunknown, by GH_TOKEN" in world.ctl("daemon", "status", timeout=20).stdout
