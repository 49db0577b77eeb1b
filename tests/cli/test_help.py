"""Help, usage errors, completion, and the reference in the docs."""

import pytest

from fleetd import __version__
from tests.cli import reference


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "Run `python -m tests.cli.reference`."


def test_every_help_fits_a_screen_and_has_an_example():
    for path, text in reference.helps():
        lines = text.splitlines()
        assert len(lines) <= 24 and max(map(len, lines)) <= 80, path
        assert "Examples:" in lines, path


def test_help_and_version_start_no_daemon(world):
    assert world.ctl().stdout == world.ctl("-h").stdout
    assert "revoke" in world.ctl("repo").stdout
    assert world.ctl("--version").stdout == f"fleetctl {__version__}\n"
    assert not world.processes()


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["stauts"], "'status'"),
        (["launch"], "REF"),
        (["status", "--jsno"], "--json"),
        (["logs", "api-1", "-n", "-1"], "--last"),
    ],
)
def test_a_usage_error_is_exit_code_2(world, args, words):
    done = world.ctl(*args, check=False)
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr and "--help" in done.stderr


def complete(world, line):
    script = (
        'eval "$(fleetctl --show-completion)"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
        '_fleetctl_completion fleetctl; echo "${COMPREPLY[@]}"'
    )
    done = world.run("bash", "-c", script, "bash", "fleetctl", *line.split(" "))
    assert done.stderr == ""
    return sorted(done.stdout.split())


def test_completion_in_bash(world, fleet):
    assert complete(world, "st") == ["status", "stop"]
    assert complete(world, "config s") == ["set", "show"]
    assert complete(world, "wait --for p") == ["parked"]
    world.configure(messages={"retry": "Try again."})
    assert complete(world, "message --template re") == ["rebase", "retry", "review"]
    assert complete(world, "templates show rest") == ["restarted"]
    assert complete(world, "templates edit ret") == ["retry"]
    assert complete(world, "logs ") == [] and not world.processes()
    names = [fleet.agent("WORK"), fleet.agent("WORK")]
    assert complete(world, "logs a") == complete(world, "stop api-1 ") == names
    assert complete(world, "logs b") == []
