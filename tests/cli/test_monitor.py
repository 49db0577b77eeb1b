"""`health` and `metrics`."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.cli.rig import rows


@pytest.mark.parametrize("command", ["health", "metrics"])
def test_no_daemon_is_exit_code_3_and_none_is_started(world, command):
    def check():
        done = world.ctl(command, check=False)
        assert (done.returncode, done.stdout) == (3, "") and "not running" in done.stderr
        assert not world.daemon_pid()

    check()
    world.start_daemon()
    world.kill_daemon()
    check()


def test_health_is_silent_until_something_is_wrong(world, fleet):
    fleet.agent("WORK")
    assert fleet.on_terminal("health") == (0, "")
    done = world.ctl("health")
    assert done.stdout + done.stderr == ""
    assert world.ctl_json("health") == {"problems": [], "needs_operator": []}

    name = fleet.agent("QUESTION", "waiting")
    done = world.ctl("health", check=False)
    assert (done.returncode, rows(done.stdout)) == (5, [["needs you", name]])

    world.configure(max_agnets=3)
    world.until(lambda: world.call("daemon.status")["config_error"], "the refusal")
    code, shown = fleet.on_terminal("health")
    assert code == 1 and "max_agnets" in shown and name in shown
    done = world.ctl("health", "--json", check=False)
    assert done.returncode == 1 and "max_agnets" in json.loads(done.stdout)["problems"][0]


def test_prometheus_can_read_the_metrics(world, fleet):
    name = fleet.agent("REPORT", "done")
    outputs = world.ctl("metrics").stdout, world.ctl_json("metrics")["text"], fleet.on_terminal("metrics")[1]
    for text in outputs:
        samples = {
            (sample.name, *sorted(sample.labels.values())): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }
        assert (samples["fleetd_agents", "done"], samples["fleetd_agents", "running"]) == (1, 0)
        assert samples["fleetd_cost_usd_total", "acme/api", "billed"] == world.agent(name)["cost_usd"]
