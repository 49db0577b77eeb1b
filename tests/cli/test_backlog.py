"""`issues`, `bump`, and `launch` with labels, blockers and dry runs."""

import json

import pytest

from tests.cli.rig import ACTIVE, HOSTILE, rows

PLAIN = {"NO_COLOR": "1"}


@pytest.fixture(autouse=True)
def no_slots(world):
    world.configure(max_agents=0)


def test_a_label_launches_its_issues_and_skips_those_that_had_an_agent(world, fleet):
    nothing = world.ctl("launch", "acme/api", "--label", "fleet", "--json")
    assert json.loads(nothing.stdout) == [] and "no open issue has the label fleet" in nothing.stderr
    for labels in (["fleet"], [], ["fleet"]):
        fleet.repo.issue(labels=labels)
    agents = world.ctl_json("launch", "--label", "fleet", "--auto-merge", cwd=world.checkout(fleet.repo))
    assert [(agent["name"], agent["auto_merge"]) for agent in agents] == [("api-1", True), ("api-3", True)]
    world.ctl("stop", "api-1")
    again = world.ctl("launch", "acme/api", "--label", "fleet", "--no-auto-merge")
    assert [row[0] for row in rows(again.stdout)] == ["api-3"] and not world.agent("api-3")["auto_merge"]
    assert "note: acme/api#1 was skipped" in again.stderr
    assert world.ctl("launch", "--label", "fleet", check=False).returncode


def test_options_that_make_no_sense_start_nothing(world):
    for args in (["--label", ""], ["--label", "a", "--label", "b"], ["--dry-run", "--wait"]):
        assert world.ctl("launch", "acme/api", *args, check=False).returncode == 2
    assert not world.processes()


def test_a_blocked_agent_says_so(world, fleet):
    ref = fleet.repo.issue(title="Second", blocked_by=[fleet.repo.issue()]).ref
    [[name, state, subject]] = rows(world.ctl("launch", ref).stdout)
    assert state == "queued" and subject.startswith("Second  (blocked by ") and subject.endswith("#1)")
    assert dict(rows(world.ctl("status", name).stdout))["blocked by"].endswith("#1")
    assert rows(world.ctl("launch", ref, "--ignore-blockers").stdout) == [[name, "queued", "Second"]]


def test_a_dry_run_shows_issues_obstacles_and_prompts(world, fleet):
    first = fleet.repo.issue(labels=["fleet"])
    fleet.repo.issue(title="Second", body=f"Do it.\n{HOSTILE}", labels=["fleet"], blocked_by=[first])
    world.ctl("launch", first.ref)
    command = ("launch", "acme/api", "--label", "fleet", "--dry-run")
    old, new = rows(world.ctl(*command).stdout)
    assert old == ["acme/api#1", "has the agent api-1", "Fix the thing", "", ""]
    assert (
        new[:3] == ["acme/api#2", "would launch", "Second"] and "blocked by" in new[3] and "Do it." in new[4]
    )
    old, new = world.ctl_json(*command)
    assert old["prompt"] is None and "Do it.\n" in new["prompt"] and new["name"] == "api-2"
    code, shown = fleet.on_terminal(*command)
    assert code == 0 and "held back: blocked by" in shown and "\n    Do it.\n" in shown
    assert not [sequence for sequence in ACTIVE if sequence in shown]
    assert [agent["name"] for agent in world.ctl_json("status")] == ["api-1"]


def test_an_issue_edited_after_its_label_is_approved_or_denied(world, fleet):
    for _ in range(2):
        fleet.repo.issue(author="outsider", labels=["fleet"]).edit("Something else")
    command = ("launch", "acme/api", "--label", "fleet")
    assert rows(world.ctl(*command, "--dry-run").stdout)[0][3].startswith("needs you: ")
    assert "(fleetctl approve api-2)" in world.ctl(*command).stderr
    assert "fleetctl deny api-1  # stops it" in fleet.on_terminal("status", "api-1")[1]
    assert rows(world.ctl("approve", "api-1").stdout) == [["api-1", "approved", "start work on acme/api#1"]]
    world.ctl("deny", "api-2")
    world.until_state("api-1", "queued")
    world.until_state("api-2", "stopped")


def test_bump_moves_an_agent_to_the_front(world, fleet):
    world.ctl("launch", *(fleet.issue("WORK") for _ in range(3)))
    assert rows(world.ctl("bump", "api-3").stdout) == [["api-3", "first in the queue", "Fix the thing"]]
    assert world.ctl_json("bump", "api-2")["name"] == "api-2"
    assert [agent["name"] for agent in world.ctl_json("status")] == ["api-2", "api-3", "api-1"]


def test_the_tree_of_issues_in_each_form(world, fleet):
    assert world.ctl("issues", "acme/api").stdout == ""
    assert fleet.on_terminal("issues", "acme/api") == (0, "No open issues.\n")
    epic = fleet.repo.issue(title="Epic")
    first = fleet.repo.issue(title="Schema", parent=epic, labels=["bug", "db"])
    fleet.repo.issue(
        title=HOSTILE + "x" * 200, body="paging", parent=epic, labels=["bug"], blocked_by=[first]
    )
    world.ctl("launch", first.ref)

    piped = rows(world.ctl("issues", cwd=world.checkout(fleet.repo)).stdout)
    assert piped[:2] == [
        ["1", "", "Epic", "", "", "", ""],
        ["2", "1", "Schema", "bug, db", "", "api-2", "queued"],
    ]
    assert piped[2][3:] == ["bug", "#2", "", ""]
    assert rows(world.ctl("issues", "acme/api", "--label", "bug", "--label", "db").stdout) == [piped[1]]
    found = world.ctl_json("issues", "acme/api", "--search", "paging")
    assert [(issue["number"], issue["match"]) for issue in found] == [(1, False), (3, True)]

    _, shown = fleet.on_terminal("issues", "acme/api", env=PLAIN)
    header, *lines = shown.splitlines()
    assert [line[:4] for line in lines] == ["#1 E", "  #2", "  #3"]
    assert lines[1].index("api-2") == header.index("AGENT") and max(map(len, lines)) == 100
    assert not [sequence for sequence in ACTIVE if sequence in shown]
