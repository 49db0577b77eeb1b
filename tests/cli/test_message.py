"""`message`, `approve`, `deny`, and the rules that `repo` lists."""

from pathlib import Path

from fleetd.protocol.methods import MAX_REQUEST_BYTES
from tests.cli.rig import heard, rows
from tests.world.script import gate, say, unsandboxed


def test_wait_prints_the_reply(world, fleet):
    fleet.script(PING=[say("pong\nand more")])
    name = fleet.agent("PUBLISH", "parked")
    assert world.ctl("message", name, "PING", "--wait").stdout == "pong\nand more\n"
    assert world.ctl_json("message", name, "-", "--wait", input="PING 漢字")["text"] == "pong\nand more"
    assert heard(world, "PING 漢字")


def test_a_reply_may_be_late_or_need_the_operator(world, fleet):
    fleet.script(RISKY=[unsandboxed("true")])
    name = fleet.agent("WORK")
    assert world.ctl("message", name, "Hello", "--wait", "--timeout", "50ms", check=False).returncode == 124
    done = world.ctl("message", name, "RISKY", "--interrupt", "--wait", check=False)
    assert done.returncode == 5 and f"fleetctl approve {name}" in done.stderr


def test_a_restart_does_not_send_the_message_again(world, fleet):
    fleet.script(PING=[gate(fleet.gate), say("pong")])
    name = fleet.agent("PUBLISH", "parked")
    message = fleet.background("message", name, "PING", "--wait")
    world.until(lambda: heard(world, "PING"), "the message")
    world.ctl("daemon", "restart")
    fleet.gate.touch()
    assert (message.wait(), message.stdout) == (0, "pong\n")
    assert len([event for event in world.events(name, "message") if "PING" in event["text"]]) == 1


def test_all_leaves_out_those_that_have_ended(world, fleet):
    fleet.script(PING=[say("pong")])
    assert world.ctl_json("message", "--all", "PING") == []
    fleet.agent("REPORT", "done")
    name = fleet.agent("PUBLISH", "parked")
    assert rows(world.ctl("message", "--all", "PING", "--wait").stdout) == [[name, "pong"]]


def test_bad_text_is_refused_and_nothing_is_sent(world, fleet):
    name = fleet.agent("WORK")
    before = world.events(name, "message")
    for args in ([name], [name, " "], [name, "a", "--all"], [name, "a", "--timeout", "1"], [name, "\udcff"]):
        assert world.ctl("message", *args, check=False).returncode == 2
    # The second only outgrows the limit once it is JSON.
    for text in ("x" * (MAX_REQUEST_BYTES + 1), '"' * (MAX_REQUEST_BYTES - 1000)):
        done = world.ctl("message", name, "-", input=text, check=False)
        assert done.returncode == 1 and "larger than the limit" in done.stderr
    assert {event["id"] for event in world.events(name, "message")} == {event["id"] for event in before}


def test_a_long_message_arrives_whole(world, fleet):
    text = "long " * 90_000 + "end"
    assert world.ctl_json("message", fleet.agent("PUBLISH", "parked"), "-", input=text)["agent"] == "api-1"
    world.until(lambda: heard(world, text), "the message")


def test_approve_always_clears_the_matches_and_revoke_forgets(world, fleet):
    names = [fleet.agent("PERMISSION", "waiting") for _ in range(2)]
    done = world.ctl("approve", names[0], "--always")
    assert sorted(row[0] for row in rows(done.stdout)) == names
    world.until(Path(world.agent(names[1])["worktree"], "granted").exists, "the command to run")
    [[rule]] = [repo["rules"] for repo in world.ctl_json("repo", "list")]
    assert rule in done.stderr and rows(world.ctl("repo", "list").stdout) == [["acme/api", "2", "", rule]]
    assert world.ctl_json("repo", "revoke", "acme/api", rule)["rules"] == []
    assert world.ctl("approve", names[0], check=False).returncode == 1


def test_deny_tells_the_agent_why(world, fleet):
    name = fleet.agent("PERMISSION", "waiting")
    assert world.ctl_json("deny", name, "Not on this host")["ask"] is None
    world.until(
        lambda: any("Not on this host" in e["text"] for e in world.events(name, "output")), "the reason"
    )
    assert not Path(world.agent(name)["worktree"], "granted").exists()


def test_repo_add_and_remove(world, fleet):
    checkout = world.checkout(fleet.repo, world.home / "my api")
    assert world.ctl_json("repo", "add", "my api")["checkout"] == str(checkout)
    assert rows(world.ctl("repo", "add", cwd=checkout).stdout) == [["acme/api", "0", str(checkout), ""]]
    world.ctl("repo", "remove", "acme/api")
    assert not any(repo["checkout"] for repo in world.ctl_json("repo", "list"))
    assert world.ctl("repo", "add", check=False).returncode == 1


def test_a_canned_message_goes_to_one_or_to_all(world, fleet):
    world.configure(messages={"hello": "Hello, {{name}}."})
    names = [fleet.agent("PUBLISH", "parked") for _ in range(2)]
    world.ctl("message", names[0], "--template", "hello", "Be brief.")
    world.until(lambda: heard(world, "Hello, api-1.\n\nBe brief."), "the message")
    world.ctl("message", "--all", "--template", "hello")
    world.until(lambda: heard(world, f"Hello, {names[1]}."), "the message")
    typo = world.ctl("message", "--all", "--template", "helo", check=False)
    assert typo.returncode == 1 and typo.stderr.count("the nearest is hello") == 1
    assert world.ctl("message", "--template", "hello", check=False).returncode == 2
