"""A world cleans up after itself, and does not let a daemon's crash pass."""

import subprocess
import tomllib

import pytest

from tests.world.world import World


def test_settings_merge_table_by_table(world):
    world.configure(max_agents=2, park_after=None, github={"poll_interval": "1s"})
    written = tomllib.loads(world.config_path.read_text())
    assert written["github"] == {"api_url": world.github.url, "poll_interval": "1s"}
    assert (written["max_agents"], "park_after" in written) == (2, False)


def test_ends_its_own_processes_and_no_others(world):
    with World() as other:
        by_home = subprocess.Popen(["sleep", "60"], env=other.env, cwd="/")
        by_directory = subprocess.Popen(["sleep", "60"], env={"PATH": other.env["PATH"]}, cwd=other.home)
        bystander = subprocess.Popen(["sleep", "60"], env=world.env)
        visitor = subprocess.Popen(["sleep", "60"], cwd=other.home)
        other.until(lambda: {process.pid for process in other.processes()} == {by_home.pid, by_directory.pid})
    for survivor in (bystander, visitor):
        survivor.terminate()
    assert [process.wait() for process in (by_home, by_directory, bystander, visitor)] == [-9, -9, -15, -15]
    assert not other.root.exists()


def test_a_traceback_in_the_log_fails_the_test():
    with pytest.raises(AssertionError, match="logged a traceback"), World() as world:
        (world.fleet_home / "state").mkdir()
        (world.fleet_home / "state/fleetd.log").write_text("Traceback (most recent call last):\n")
