"""A fleetctl and a daemon of different versions."""

import psutil

from fleetd import __version__


def test_an_older_daemon_is_replaced_once_and_keeps_its_credentials(world, fleet, release):
    old = release("0.0.9")
    world.ctl("daemon", "start", env=old)
    name = fleet.agent("WORK")
    agent = world.agent(name)["pid"]
    other = {"GH_TOKEN": "another", "ANTHROPIC_AUTH_TOKEN": "another"}
    commands = [fleet.background("status", env=other) for _ in range(4)]
    assert [command.wait() for command in commands] == [0] * 4
    assert sum("restarted the daemon" in command.stderr for command in commands) == 1
    state = world.call("daemon.status")
    assert state["version"] == __version__
    assert "another" not in psutil.Process(state["pid"]).environ().values()
    for env in (old, {}, old):
        assert world.ctl_json("daemon", "start", env=env)["pid"] == state["pid"]
    assert world.agent(name)["pid"] == agent
    fleet.gate.touch()
    world.until_state(name, "parked")


def test_it_stays_if_no_new_one_could_start(world, release):
    pid = world.ctl_json("daemon", "start", env=release("0.0.9"))["pid"]
    world.configure(max_agnets=3)
    assert "stays at version 0.0.9" in world.ctl("status").stderr and world.daemon_pid() == pid


def test_one_that_was_started_by_hand_is_left_alone(world, release):
    pid = world.start_daemon(release("0.0.9"))
    assert "did not start it" in world.ctl("status").stderr and world.daemon_pid() == pid
