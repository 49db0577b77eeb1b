"""`merge`, `hold`, `forward`, and answering for a pull request."""

import pytest

from tests.cli.rig import ACTIVE, HOSTILE, heard, rows


@pytest.fixture
def pull(world, fleet):
    """The open pull request of api-1."""
    world.configure(repos={"acme/api": {"ci_grace": "0s"}})
    fleet.agent("PUBLISH", "parked")
    world.until(lambda: world.agent("api-1")["pr"], "a pull request")
    return fleet.repo.pulls[0]


def detail(world):
    return dict(rows(world.ctl("status", "api-1").stdout))


def withhold(world, pull, *texts):
    for text in texts:
        pull.comment(text, author="outsider")
    world.until(lambda: texts[-1] in [c["text"] for c in world.agent("api-1")["comments"]], "the comments")


def test_merge_says_what_is_in_the_way_and_then_merges(world, pull):
    pull.check("test", "in_progress")
    refused = world.ctl("merge", "api-1", check=False)
    assert (refused.returncode, refused.stdout) == (1, "") and "CI is pending" in refused.stderr
    assert rows(world.ctl("merge", "api-1", "--auto").stdout)[0][1] == "auto-merge on"
    assert detail(world)["auto-merge"] == "on"
    assert world.ctl_json("merge", "api-1", "--no-auto")["auto_merge"] is False
    pull.check("test")
    assert rows(world.ctl("merge", "api-1").stdout) == [["api-1", "merged", "Fix the thing"]] and pull.merged


def test_hold_and_release(world, fleet, pull):
    assert fleet.on_terminal("hold", "api-1") == (0, "api-1  held  Fix the thing\n")
    assert "--release" in detail(world)["held"]
    assert world.ctl_json("hold", "api-1", "--release")["held"] is False
    assert not {"held", "auto-merge", "blocked by"} & detail(world).keys()


def test_a_blocked_merge_is_tried_again_or_answered(world, fleet, pull):
    world.ctl("merge", "api-1", "--auto")
    world.until_state("api-1", "waiting", "merge_blocked")
    assert rows(world.ctl("status").stdout)[0][6].endswith("(fleetctl approve api-1)")
    answers = detail(world)["answer"]
    assert "approve api-1" in answers and "message api-1" in answers and "deny" not in answers
    request = rows(world.ctl("approve", "api-1").stdout)[0][2]
    assert request.startswith("go on after: ") and "no check" in request


def test_approving_a_push_says_so(world, fleet):
    world.configure(repos={"acme/api": {"publish": "ask"}})
    [[_, done, what]] = rows(world.ctl("approve", fleet.agent("PUBLISH", "waiting")).stdout)
    assert done == "approved" and what.startswith("push fleet/api-1")
    world.until(lambda: fleet.repo.pulls, "a pull request")


def test_withheld_comments_are_shown_and_forwarded_by_number_or_all(world, fleet, pull):
    assert world.ctl("forward", "api-1", check=False).returncode == 1
    withhold(world, pull, HOSTILE, "Rename it", "Add a test")
    now = rows(world.ctl("status").stdout)[0][6]
    assert now.startswith("[3 comments]") and now.endswith("(fleetctl forward api-1)")
    assert detail(world)["comment 2"] == "@outsider: Rename it"
    _, shown = fleet.on_terminal("status", "api-1")
    assert "2. @outsider" in shown and "Rename it" in shown
    assert not [sequence for sequence in ACTIVE if sequence in shown]

    assert [world.ctl("forward", "api-1", n, check=False).returncode for n in ("two", "9")] == [2, 1]
    assert [c["number"] for c in world.ctl_json("forward", "api-1", "1", "--dismiss")["comments"]] == [2, 3]
    assert rows(world.ctl("forward", "api-1").stdout)[0][1] == "forwarded 2 comments"
    [message] = world.until(lambda: heard(world, "Rename it"), "the comments")
    assert "Add a test" in message["text"] and not heard(world, "owned")


def test_a_terminal_forwards_only_what_it_showed(world, fleet, pull):
    withhold(world, pull, "Rename it")
    assert fleet.on_terminal("forward", "api-1", keys="n\n")[0] == 1
    screen = fleet.screen("forward", "api-1")
    screen.until("Rename it", "Forward 1 comment to api-1?")
    withhold(world, pull, "Came later")
    screen.tmux("send-keys", "y", "Enter")
    screen.until("exit code 0", "still has 1 withheld comment")
    world.until(lambda: heard(world, "Rename it"), "the comment")
    assert not heard(world, "Came later")
