"""`daemon`, and starting it on demand."""

import os
import subprocess

import psutil
from filelock import FileLock

from tests.world import processes


def daemons(world):
    return [process for process in world.processes() if process.cmdline()[-2:] == ["-m", "fleetd"]]


def test_status_and_stop_never_start_one(world):
    assert world.ctl("daemon", "status", check=False).returncode == 3
    assert "not running" in world.ctl("daemon", "stop").stderr
    assert not world.processes()


def test_start_restart_and_stop(world):
    first = psutil.Process(world.ctl_json("daemon", "start")["pid"])
    assert f"pid\t{first.pid}\n" in world.ctl("daemon", "start").stdout
    second = psutil.Process(world.ctl_json("daemon", "restart")["pid"])
    assert not processes.alive(first) and world.ctl_json("daemon", "status")["pid"] == second.pid
    world.ctl("daemon", "stop")
    assert not processes.alive(second)


def test_the_daemon_holds_nothing_of_its_starter(world):
    (world.home / "fleetd.py").write_text("raise SystemExit('the wrong fleetd')")
    reader, writer = os.pipe()
    env = world.env | {"FLEET_HOME": "../fleet"}
    command = [world.bin / "fleetctl", "status"]
    subprocess.run(command, env=env, cwd=world.home, pass_fds=[writer], capture_output=True, check=True)
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert pipe.read() == b""
    daemon = psutil.Process(world.daemon_pid())
    assert daemon.cwd() == "/" and os.getsid(daemon.pid) == daemon.pid


def test_fifteen_at_once_share_one_daemon(world, fleet):
    starters = [fleet.background("daemon", "start", "--json") for _ in range(15)]
    assert [starter.wait() for starter in starters] == [0] * 15
    assert {starter.objects()[0]["pid"] for starter in starters} == {daemon.pid for daemon in daemons(world)}
    assert len(daemons(world)) == 1


def test_it_starts_again_once_the_lock_is_free(world, fleet):
    with FileLock(world.fleet_home / "state/fleetd.lock"):
        status = fleet.background("status")
        [loser] = world.until(lambda: daemons(world), "a daemon to start")
        world.until(lambda: not processes.alive(loser), "it to find the lock taken")
    assert status.wait() == 0


def test_a_daemon_that_refuses_to_start_is_quoted(world):
    world.configure(max_agnets=3)
    done = world.ctl("status", check=False)
    assert done.returncode == 3 and "max_agnets" in done.stderr and "Traceback" not in done.stderr


def test_restart_keeps_the_daemon_if_no_new_one_could_start(world):
    pid = world.start_daemon()
    world.configure(max_agnets=3)
    done = world.ctl("daemon", "restart", check=False)
    assert done.returncode == 1 and "max_agnets" in done.stderr and world.daemon_pid() == pid


def test_a_change_is_not_sent_again_when_the_daemon_dies(world, fleet):
    name = fleet.agent("REPORT", "done")
    begun = world.root / "begun"
    world.configure(repos={"acme/api": {"teardown": f"touch {begun}; sleep 600"}})
    world.ctl("daemon", "restart")
    cleanup = fleet.background("cleanup", name)
    world.until(begun.exists, "the teardown")
    world.kill_daemon()
    assert cleanup.wait() == 3 and "may or may not" in cleanup.stderr
    assert world.daemon_pid() is None


def test_a_socket_path_that_is_too_long(world):
    done = world.ctl("status", env={"FLEET_HOME": str(world.root / ("x" * 100))}, check=False)
    assert done.returncode == 1 and "too long" in done.stderr
