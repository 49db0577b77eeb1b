"""Starting the daemon: its places, its lock, its config and its database."""

import sqlite3

from tests.daemon.jobs import SOLVE


def fleetd(world, **env):
    return world.run(world.bin / "fleetd", check=False, env=env)


def test_only_one_runs(world):
    pid = world.start_daemon()
    second = fleetd(world)
    assert (second.returncode, world.daemon_pid()) == (75, pid)
    assert "another fleetd is running" in second.stderr


def test_a_socket_path_that_is_too_long(world):
    done = fleetd(world, FLEET_HOME=str(world.root / ("x" * 100)))
    assert done.returncode == 1
    assert "Set FLEET_HOME to a shorter directory" in done.stderr


def test_a_home_with_spaces(world, launch):
    moved = world.fleet_home.rename(world.root / "my fleet's é")
    world.fleet_home, world.socket_path, world.env["FLEET_HOME"] = moved, moved / "fleetd.sock", str(moved)
    job = launch(*SOLVE).until_parked()
    assert job.worktree.is_relative_to(moved)
    job.pr.merge()
    job.until("done")
    assert not job.clean()["kept"]


def test_a_login_shell_and_cron_reach_the_same_daemon(world):
    xdg = {
        f"XDG_{name}": str(world.root / name)
        for name in ("CONFIG_HOME", "STATE_HOME", "DATA_HOME", "RUNTIME_DIR")
    }
    world.ctl("daemon", "start", env={"FLEET_HOME": None, **xdg})
    assert world.ctl_json("daemon", "status", env={"FLEET_HOME": None})["socket"].startswith(str(world.home))


def test_a_bad_config_refuses_to_start_but_a_bad_edit_keeps_the_last_good_one(world):
    world.configure(max_agent=2)
    assert "unknown key max_agent; the nearest is max_agents" in fleetd(world).stderr
    world.configure(max_agent=None, max_agents=2)
    world.start_daemon()
    world.configure(max_agents="many")
    status = world.call("daemon.status")
    assert status["max_agents"] == 2
    assert "max_agents" in status["config_error"]
    assert "max_agents" in world.ctl("status").stderr
    world.config_path.write_text("")
    assert world.call("daemon.status")["max_agents"] == 2, "an editor is half-way through saving"
    world.configure(max_agents=3)
    status = world.call("daemon.status")
    assert (status["max_agents"], status["config_error"]) == (3, None)


def test_a_database_of_a_newer_version_is_left_alone(world):
    world.start_daemon()
    world.kill_daemon()
    database = sqlite3.connect(world.fleet_home / "state/fleetd.db")
    assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    database.execute("PRAGMA user_version = 999")
    database.close()
    assert "written by a newer fleetd" in fleetd(world).stderr


def test_the_token_is_in_no_file(world, github, launch):
    launch(*SOLVE).until_parked()
    files = [path for path in world.fleet_home.rglob("*") if path.is_file()]
    assert len(files) > 10
    assert [path for path in files if github.token.encode() in path.read_bytes()] == []
