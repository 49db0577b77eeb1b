"""The service under a real `systemd --user`. `test_systemd.py` runs this inside `with-systemd`."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from fleetd import __version__
from tests.world import processes


@pytest.fixture
def systemctl(world):
    assert os.getppid() == 1, "Run this through tests/service/with-systemd"
    (units := world.home / ".config/systemd/user").mkdir(parents=True)
    (units / "default.target").write_text("[Unit]\n")
    runtime = {"XDG_RUNTIME_DIR": "/run/user/0"}  # fleetctl goes without, as it does in cron
    program = next(
        Path(lib, "systemd/systemd") for lib in ("/usr/lib", "/lib") if Path(lib, "systemd").exists()
    )
    manager = subprocess.Popen([program, "--user"], env={"HOME": str(world.home), **runtime})

    def systemctl(*args, check=True):
        return world.run("systemctl", "--user", *args, env=runtime, check=check).stdout.strip()

    world.until(lambda: systemctl("is-system-running", check=False) == "running", "systemd to start")
    yield systemctl
    manager.kill()
    manager.wait()


def test_an_agent_outlives_all_that_befalls_the_service(world, fleet, secrets, systemctl):
    # A virtual environment at a path that a unit has to quote.
    (venv := world.root / "a %h 100% $HOME").symlink_to(sys.prefix)
    odd = f'{venv}/q"\\:{world.env["PATH"]}'
    secrets(f"GH_TOKEN={world.github.token}")
    name = fleet.agent("WORK")
    on_demand = psutil.Process(world.daemon_pid())
    done = world.run(venv / "bin/python", "-m", "fleetctl", "service", "install", env={"PATH": odd})
    assert "only this shell has ANTHROPIC_API_KEY;" in done.stderr and "enable-linger" in done.stdout
    [unit] = (path.name for path in world.home.glob(".config/systemd/user/default.target.wants/*"))
    daemon = psutil.Process(world.daemon_pid())
    assert not processes.alive(on_demand) and daemon.cmdline()[0] == str(venv / "bin/python")
    assert daemon.environ()["PATH"].startswith(odd.partition(":")[0])
    assert world.ctl_json("daemon", "status")["credentials"]["service"]
    assert systemctl("show", "--value", "-p", "OOMPolicy", unit) == "continue"

    names = [name, fleet.agent("WORK")]
    agents = [psutil.Process(world.agent(name)["pid"]) for name in names]
    assert unit in Path(f"/proc/{agents[1].pid}/cgroup").read_text()
    (folder := world.home / f".config/systemd/user/{unit}.d").mkdir()

    def set_watchdog(seconds):
        (folder / "quick.conf").write_text(f"[Service]\nWatchdogSec={seconds}\nRestartSec=0\nLimitCORE=0\n")
        systemctl("daemon-reload")

    def replaced_after(act):
        before = psutil.Process(world.daemon_pid())
        act(before)
        world.until(lambda: not processes.alive(before) and world.daemon_pid(), "a new daemon")
        assert str(world.daemon_pid()) == systemctl("show", "--value", "-p", "MainPID", unit)
        assert all(map(processes.alive, agents))

    set_watchdog(3)
    replaced_after(lambda _: systemctl("restart", unit))
    # Only the watchdog ends this one. Its successors get more time, for the sake of a busy machine.
    replaced_after(lambda daemon: (daemon.suspend(), set_watchdog(60)))
    replaced_after(psutil.Process.kill)
    replaced_after(lambda _: world.ctl("daemon", "restart"))
    replaced_after(lambda _: (world.ctl("daemon", "stop"), world.ctl("status")))
    fleet.gate.touch()
    for name in names:
        world.until_state(name, "parked")

    world.ctl("service", "status")
    world.ctl("service", "uninstall")
    assert not world.daemon_pid() and not list(world.home.glob(f".config/systemd/user/**/{unit}"))
    assert "this shell's ANTHROPIC_API_KEY" in world.ctl("daemon", "start").stderr


def test_a_refusal_is_quoted_and_an_upgrade_restarts_the_unit(world, release, systemctl):
    world.configure(secrets_command="exit 7")
    done = world.ctl("service", "install", check=False)
    assert done.returncode == 3 and "status 7" in done.stderr
    assert world.ctl("service", "status", check=False).returncode == 3
    world.configure(secrets_command=None)
    systemctl("set-environment", "PYTHONPATH=" + release("0.0.9")["PYTHONPATH"])
    assert world.ctl_json("daemon", "restart")["version"] == "0.0.9"
    systemctl("unset-environment", "PYTHONPATH")
    state = world.ctl_json("daemon", "start")
    assert state["version"] == __version__ and str(state["pid"]) in world.ctl("service", "status").stdout
    assert "another installation" in world.ctl("status", env=release("99.0.0")).stderr
    assert world.daemon_pid() == state["pid"]
