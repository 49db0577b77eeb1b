"""`config`, `templates` and `repo prompt`, which need no daemon."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from fleetd.config.templates import CANNED, TEMPLATES
from tests.cli.rig import rows

START = "# The fleet.\nmax_agents = 3  # two cores\n"


@pytest.fixture(autouse=True)
def config(world):
    world.config_path.write_text(START)
    world.env["TMPDIR"] = str(world.root)
    yield world.config_path
    assert not world.socket_path.exists()


def appending(text):
    return {"EDITOR": f"printf '%s\\n' '{text}' >>"}


def test_set_keeps_comments_the_mode_and_a_symlink(world, config):
    real = config.rename(world.home / "dotfile.toml")
    real.chmod(0o640)
    config.symlink_to(real)
    world.ctl("config", "set", "max_agents", "8")
    assert real.read_text() == START.replace("3", "8")
    assert config.is_symlink() and real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("idle_after", "90s", "90s"),
        ('repos."acme/api".setup', "true", "true"),
        ("repos.acme/api.js.setup", 'echo "a"\n\\ """b"""', 'echo "a"\n\\ """b"""'),
        ("repos.acme/api.env.PORT", "3000", "3000"),
        ("repos.acme/api.copy", '[".env"]', [".env"]),
    ],
)
def test_a_value_takes_the_type_of_its_setting(world, key, text, value):
    world.ctl("config", "set", key, text)
    assert world.ctl_json("config", "get", key) == value


def test_get_show_and_unset_know_the_defaults(world, config):
    assert world.ctl("config", "path").stdout == f"{config}\n"
    assert world.ctl("config", "get", "repos.acme/api.publish").stdout == "ready\n"
    world.ctl("config", "set", "repos.Acme/API.base", "next")
    world.ctl("config", "set", "repos.acme/api.publish", "draft")
    assert tomllib.loads(config.read_text())["repos"] == {"Acme/API": {"base": "next", "publish": "draft"}}
    world.ctl("config", "unset", "max_agents")
    shown = world.ctl("config", "show").stdout
    assert tomllib.loads(shown)["max_agents"] == 5
    in_force = world.ctl_json("config", "show")
    config.write_text(shown)
    assert world.ctl_json("config", "show") == in_force


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["set", "max_agnets", "2"], "max_agents"),
        (["get", "max_agnets"], "max_agents"),
        (["unset", "max_agnets"], "max_agents"),
        (["set", "max_agents", "many"], "bad value for max_agents"),
        (["set", "max_agents", "--", "-1"], "bad value for max_agents"),
        (["set", "max_agents.more", "1"], "is a value"),
        (["set", "a..b", "1"], "not a key"),
    ],
)
def test_a_refusal_changes_nothing(world, config, args, words):
    done = world.ctl("config", *args, check=False)
    assert done.returncode and words in done.stderr
    assert config.read_text() == START


def test_check_finds_a_fault_that_unset_mends(world, config):
    config.write_text(START + "colour = 1\n")
    done = world.ctl("config", "check", "--json", check=False)
    assert done.returncode == 1 and "colour" in json.loads(done.stdout)["error"]
    world.ctl("config", "unset", "colour")
    assert world.ctl_json("config", "check")["error"] is None


def test_the_first_set_makes_a_private_home(world):
    home = world.root / "new home"
    world.ctl("config", "set", "max_agents", "1", env={"FLEET_HOME": str(home)})
    assert home.stat().st_mode & 0o777 == 0o700 and (home / "config.toml").read_text() == "max_agents = 1\n"


def test_writers_at_once_lose_nothing(world):
    world.run("sh", "-c", "for n in 1 2 3 4 5 6; do fleetctl config set profiles.p$n.model m & done; wait")
    assert len(world.ctl_json("config", "get", "profiles")) == 7


def test_a_refused_edit_is_kept(world, config):
    done = world.ctl("config", "edit", env=appending("idle_aftr = 1"), check=False)
    assert done.returncode == 1 and "idle_after" in done.stderr and config.read_text() == START
    assert Path(re.search(r"kept in (.*)\.", done.stderr)[1]).read_text() == START + "idle_aftr = 1\n"
    assert world.ctl("config", "edit", check=False).returncode == 2


def test_a_terminal_may_edit_again(world, fleet, config):
    editor = 'f() { if grep -q oops "$1"; then echo "max_agents = 9" > "$1"; else echo oops > "$1"; fi; }; f'
    code, shown = fleet.on_terminal("config", "edit", keys="y\n", env={"EDITOR": editor})
    assert code == 0 and "Edit it again?" in shown
    assert config.read_text() == "max_agents = 9\n" and not list(world.root.glob("fleetd-*"))


def test_an_edit_does_not_overwrite_a_change_made_meanwhile(world, config):
    editor = "fleetctl config set max_agents 7; echo '# mine' >>"
    done = world.ctl("config", "edit", env={"EDITOR": editor}, check=False)
    assert done.returncode == 1 and "kept in" in done.stderr and "= 7" in config.read_text()


def test_a_prompt_is_edited_from_the_template_in_force(world, config):
    default = world.ctl_json("repo", "prompt", "acme/api")["prompt"]
    world.ctl("repo", "prompt", "acme/api", "--edit", env={"EDITOR": "true"})
    assert config.read_text() == START
    world.ctl("repo", "prompt", "acme/api", "--edit", env=appending('Say """C:\\new""".'))
    assert world.ctl("repo", "prompt", "acme/api").stdout == default + 'Say """C:\\new""".\n'
    assert world.ctl_json("repo", "prompt", "acme/web")["prompt"] == default
    done = world.ctl("repo", "prompt", "acme/api", "--edit", env=appending("{{titel}}"), check=False)
    assert done.returncode == 1 and "{{title}}" in done.stderr and "kept in" in done.stderr


def test_templates_are_listed_edited_and_reset(world, config):
    def customised():
        return [row[:2] for row in rows(world.ctl("templates").stdout) if row[2] == "customised"]

    assert [entry["name"] for entry in world.ctl_json("templates")] == [*TEMPLATES, *CANNED]
    assert customised() == []
    for name in ("nudge", "test", "changelog"):
        world.ctl("templates", "edit", name, env=appending("For {{repo}}."))
    assert customised() == [["nudge", "daemon"], ["test", "canned"], ["changelog", "canned"]]
    stored = tomllib.loads(config.read_text())
    assert list(stored["templates"]) == ["nudge"] and stored["messages"]["changelog"] == "For {{repo}}.\n"
    assert world.ctl("templates", "show", "nudge").stdout == TEMPLATES["nudge"].text + "For {{repo}}.\n"
    for name in ("nudge", "test", "changelog"):
        world.ctl("templates", "reset", name)
    assert customised() == [] and world.ctl_json("templates", "show", "test")["text"] == CANNED["test"]
    assert "not customised" in world.ctl("templates", "reset", "nudge").stderr


def test_templates_on_a_terminal(fleet):
    header, *lines = fleet.on_terminal("templates", env={"NO_COLOR": "1"})[1].splitlines()
    assert header.split() == ["NAME", "KIND", "SOURCE", "ABOUT"] and max(map(len, lines)) == 100
    assert "{{last_port}}" in fleet.on_terminal("templates", "show", "ci_failed")[1]


def test_a_misspelt_template_or_field_changes_nothing(world, config):
    for command in ("show", "edit", "reset"):
        done = world.ctl("templates", command, "ci-failed", env=appending("More."), check=False)
        assert done.returncode == 1 and "ci_failed" in done.stderr
    assert world.ctl("templates", "edit", "a b", env=appending("More."), check=False).returncode == 2
    done = world.ctl("templates", "edit", "nudge", env=appending("{{checks}}"), check=False)
    assert done.returncode == 1 and "kept in" in done.stderr and config.read_text() == START


def test_reset_mends_a_config_that_a_template_broke(world, config):
    config.write_text(START + '[templates]\nnudge = "{{nothing}}"\n')
    assert world.ctl("templates", check=False).returncode == 1
    world.ctl("templates", "reset", "nudge")
    world.ctl("config", "check")
