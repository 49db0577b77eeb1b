"""The config is read as people write it, and refused with the cause."""

import pytest

from fleetd.config import templates
from fleetd.config.load import load_config, parse_config
from fleetd.config.settings import Allow, Duration
from fleetd.protocol.errors import FleetError

CLEAN = '''max_agents = 7
[repos."acme/api"]
prompt = """One
two {{title}}"""
allow = ["example.com", "/run/db.sock", "unix:/tmp/.s.5432", "~/data"]
'''


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("acme/api", "Acme/API"),
        CLEAN.replace("acme/api", "https://github.com/acme/api/"),
        CLEAN.replace("acme/api", "git@github.com:acme/api.git"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, saved):
    (path := tmp_path / "config.toml").write_bytes(saved.encode())
    config = load_config(path)
    assert (config.max_agents, config.repo("ACME/api").prompt) == (7, "One\ntwo {{title}}")
    assert config.repo("acme/api").allow == Allow(
        ("example.com",), ("/run/db.sock", "/tmp/.s.5432"), ("~/data",)
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_agents = ", "not valid TOML"),
        ("max_agents = -1", "max_agents: Expected `int` >= 0"),
        ('idle_after = "soon"', "idle_after: 'soon' is not a duration"),
        ('idle_after = "0s"', "idle_after: it must be more than zero"),
        ('default_profile = "claud"', "the nearest is claude"),
        ('github = "x"', "expected a table"),
        ('[github]\napi_url = "https://me:secret@host"', "with no password"),
        ('[profiles.x]\npermissions = "guard"', "profiles.x.permissions: 'guard' is not one of"),
        ("[profiles.x]\ncommand = []", "profiles.x.command"),
        ('[repos."a/b"]\nsetpu = "x"', 'unknown key repos."a/b".setpu; the nearest is setup'),
        ('[repos."a/b"]\nprompt = "{{titel}}"', "the nearest is {{title}}"),
        ('[repos."a/b"]\n[repos."A/B"]', "two [repos] tables"),
        ("auto_merge = true", 'it belongs in [repos."org/repo"]'),
        ('[repos."a/b"]\ncopy = ".env"', 'expected a list, such as [".env"]'),
        ('[repos."a/b"]\nallow = ["https://example.com/simple"]', "is not a host"),
        ('[repos."a/b"]\nprompt = "Fix {title}"', "write {{title}}"),
        ('[profiles.x]\nlimit_patterns = ["("]', "not a regular expression"),
        ('[profiles.x]\ncooloff_patterns = ["a*"]', "matches every error"),
        ('[notify]\nevents = ["wating"]', "the nearest is waiting"),
        ("[repos.api]", "is not a repository"),
        ('[templates]\nnudg = "x"', "the nearest is nudge"),
    ],
)
def test_a_refusal_names_the_cause(text, words):
    with pytest.raises(FleetError) as error:
        parse_config(text)
    assert words in str(error.value)


def test_a_file_in_another_encoding(tmp_path):
    (path := tmp_path / "config.toml").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(FleetError, match="save it as UTF-8"):
        load_config(path)


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("1.5 M", 90), (2, 2), ("250ms", 0.25)]
)
def test_durations(text, seconds):
    assert Duration(text).seconds == seconds


def test_the_built_in_templates_use_only_their_own_fields():
    for template in templates.TEMPLATES.values():
        assert set(templates.fields_in(template.text)) <= set(template.fields)
