"""`launch`, `wait`, `stop` and `restart`."""

import json

from tests.cli.rig import rows


def test_launch_starts_the_daemon_and_keeps_the_order(world, fleet):
    world.configure(max_agents=0)
    refs = [fleet.issue("WORK", title=f"Task {n}") for n in range(1, 7)]
    assert rows(world.ctl("launch", *refs).stdout) == [
        [f"api-{n}", "queued", f"Task {n}"] for n in range(1, 7)
    ]
    assert [agent["name"] for agent in world.ctl_json("launch", refs[0])] == ["api-1"]


def test_a_bad_reference_does_not_stop_the_others(world, fleet):
    done = world.ctl("launch", "what?", "acme/api#99", fleet.issue("WORK"), "--json", check=False)
    assert done.returncode == 2
    assert [agent["name"] for agent in json.loads(done.stdout)] == ["api-1"]
    assert "what?" in done.stderr and "acme/api#99" in done.stderr


def test_a_bare_number_is_an_issue_of_the_checkout(world, fleet):
    fleet.issue("WORK")
    [agent] = world.ctl_json("launch", "1", cwd=world.checkout(fleet.repo))
    assert (agent["repo"], agent["issue"]) == ("acme/api", 1)


def test_launch_works_in_a_directory_that_is_gone(world, fleet):
    script = f"mkdir gone && cd gone && rmdir ../gone && fleetctl launch {fleet.issue('WORK')}"
    assert world.run("sh", "-c", script).stdout.startswith("api-1\t")


def test_launch_waits_for_the_merge(world, fleet):
    launch = fleet.background("launch", fleet.issue("PUBLISH"), "--wait", "--json")
    world.until(lambda: fleet.repo.pulls, "a pull request")[0].merge()
    assert launch.wait() == 0
    assert [agent["state"] for agent in json.loads(launch.stdout)] == ["done"]


def test_the_exit_code_of_wait_tells_what_happened(world, fleet):
    done, asking, working = (
        fleet.agent("REPORT", "done"),
        fleet.agent("QUESTION", "waiting"),
        fleet.agent("WORK"),
    )

    def wait(*args):
        return world.ctl("wait", *args, check=False)

    assert wait(done, "--timeout", "0").returncode == 0
    assert wait(working, "--for", "parked", "--for", "running").returncode == 0
    assert wait(asking, "--for", "waiting").returncode == 0
    assert wait(done, "--for", "parked").returncode == 1
    assert wait(done, "--for", "asleep").returncode == 2
    assert wait(done, "--timeout", "soon").returncode == 2
    assert wait(working, "nobody").returncode == 4
    needed = wait(done, asking)
    assert needed.returncode == 5 and f"fleetctl message {asking}" in needed.stderr
    late = wait(done, working, "--timeout", "50ms")
    assert late.returncode == 124 and working in late.stderr
    assert [row[0] for row in rows(late.stdout)] == [done]


def test_stop_goes_on_past_an_unknown_agent_and_restart_carries_on(world, fleet):
    name = fleet.agent("WORK")
    done = world.ctl("stop", "nobody", name, check=False)
    assert (done.returncode, rows(done.stdout)) == (4, [[name, "stopped", "Fix the thing"]])
    fleet.gate.touch()
    assert world.ctl_json("restart", name, "--fresh")["name"] == name
    assert rows(world.ctl("wait", name, "--for", "parked").stdout)[0][1] == "parked"
