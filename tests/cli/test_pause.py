"""`pause` and `resume`, and the notices that `watch` shows."""

from tests.cli.rig import rows


def test_a_pause_holds_the_fleet_and_status_says_so(world, fleet):
    name = fleet.agent("WORK")
    done = world.ctl("pause")
    assert done.stdout == "" and "fleetctl resume" in done.stderr
    world.until_state(name, "parked", "paused")
    world.ctl("daemon", "restart")
    for args in ([], [name], ["--json"]):
        assert "the fleet is paused" in world.ctl("status", *args).stderr
    assert world.ctl_json("pause") == {"paused": True}

    assert fleet.on_terminal("resume") == (0, "The fleet goes on.\n")
    world.until(lambda: [event["state"] for event in world.events(name, "state")].count("launching") == 2)
    assert world.ctl("status").stderr == ""
    assert world.ctl_json("resume") == {"paused": False}


def test_notices_in_each_form_of_watch(world, fleet):
    world.start_daemon()
    live = fleet.screen("watch")
    live.until("slots in use")
    piped, as_json = (fleet.background("watch", "--after", "0", *args) for args in ([], ["--json"]))
    world.ctl("pause")
    live.until("run `fleetctl resume`")
    world.ctl("resume")
    assert "paused" not in "".join(live.until("the fleet goes on"))
    piped.until("goes on")
    assert rows(piped.stdout)[0][2:] == ["", "notice", "paused: the fleet is paused"]
    as_json.until("goes on")
    assert as_json.objects()[0]["topic"] == "paused"
    fleet.screen("watch", "--after", "0").until("fleet  notice   paused: the fleet is paused")
