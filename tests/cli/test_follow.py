"""`watch` and `logs`, and following across the daemon's restarts."""

import json
import signal

from tests.cli.rig import rows
from tests.world.script import drip, flood, gate, say


def test_logs_pages_through_everything(world, fleet):
    fleet.script(FLOOD=[flood(12000), say("over")])
    name = fleet.agent("FLOOD", "waiting")
    world.until(lambda: not world.agent(name)["pid"], "the run to end")
    lines = rows(world.ctl("logs", name).stdout)
    assert [row[4] for row in lines if row[3] == "text"] == [*(f"line {n}" for n in range(12000)), "over"]
    assert rows(world.ctl("logs", name, "-n", "3").stdout) == lines[-3:]
    assert rows(world.ctl("logs", name, "-n", "9000").stdout) == lines[-9000:]
    assert world.ctl("logs", name, "-n", "0").stdout == ""
    assert [
        json.loads(line) for line in world.ctl("logs", name, "--json").stdout.splitlines()
    ] == world.events(name)


def test_watch_streams_one_agent_after_a_seq(world, fleet):
    name, _ = fleet.agent("REPORT", "done"), fleet.agent("REPORT", "done")
    events = world.events(name)
    script = f"fleetctl watch {name} --after {events[1]['seq']} | head -n {len(events) - 2}"
    shown = rows(world.run("bash", "-o", "pipefail", "-c", script).stdout)
    assert [(int(row[0]), row[2]) for row in shown] == [(event["seq"], name) for event in events[2:]]


def test_followers_miss_and_repeat_nothing_across_a_kill_and_a_restart(world, fleet):
    fleet.script(DRIP=[drip(300, 0.005), gate(fleet.gate), drip(300, 0.001), say("over")])
    name = fleet.agent("DRIP")
    followers = [
        fleet.background("logs", name, "-f", "--json"),
        fleet.background("watch", "--after", "0", "--json"),
    ]
    done = fleet.agent("REPORT", "done")
    wait = fleet.background("wait", done, name)
    wait.until(done)
    for follower in followers:
        follower.until("line 10")
    world.kill_daemon()
    # Nobody else replaces the daemon, so a follower does.
    for follower in followers:
        follower.until("The daemon is back")
    world.ctl("daemon", "restart")
    fleet.gate.touch()
    assert wait.wait() == 5
    logs, watch = followers
    world.until(lambda: logs.objects() == world.events(name), "logs to catch up")
    world.until(lambda: watch.objects() == world.events(), "watch to catch up")


def test_a_follower_does_not_undo_a_stop(world, fleet):
    name = fleet.agent("WORK")
    logs = fleet.background("logs", name, "-f", env={"FLEET_RECONNECT_TIMEOUT": "4s"})
    logs.until("running")
    world.ctl("daemon", "stop")
    assert logs.wait() == 3
    assert "Waiting up to 4s" in logs.stderr
    assert world.daemon_pid() is None


def test_ctrl_c_only_detaches(world, fleet):
    name = fleet.agent("WORK")
    logs = fleet.background("logs", name, "-f")
    logs.until("running")
    logs.process.send_signal(signal.SIGINT)
    assert (logs.wait(), logs.stderr) == (130, "")
    assert world.agent(name)["state"] == "running"


def test_the_live_table_follows_the_fleet_and_fits_the_screen(world, fleet):
    world.configure(max_agents=1)
    name = fleet.agent("WORK")
    screen = fleet.screen("watch", lines=8)
    screen.until("running", "1 of 1 slots")
    world.ctl("launch", *(fleet.issue("WORK") for _ in range(9)))
    lines = screen.until("… and 5 more", "9 queued")
    assert lines[0].startswith("AGENT") and lines[1].startswith(name)
    screen.tmux("resize-window", "-y", "20")
    screen.until("api-10")

    world.ctl("daemon", "stop")
    screen.until("The daemon went away", name)
    world.ctl("stop", name)
    screen.until("stopped", "8 queued")
    screen.tmux("send-keys", "C-c")
    assert "AGENT" not in "".join(screen.until("exit code 130"))


def test_watching_one_agent_shows_its_detail(fleet):
    screen = fleet.screen("watch", fleet.agent("WORK"))
    screen.until("acme/api#1", "running")
    fleet.gate.touch()
    screen.until("parked", "/pull/")
