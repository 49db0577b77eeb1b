"""The daemon's wall clock jumps by a day, while its monotonic one goes on."""

import time

import pytest

from tests.daemon.jobs import SOLVE
from tests.world.script import crash, gate, usage_limit

DAY = 86400
# `date.today` and `logging` ask `time.time` too.
_SHIFTED = """\
import pathlib, time
real, offset = time.time, pathlib.Path(__file__).with_name("offset")
time.time = lambda: real() + int(offset.read_text())
"""


@pytest.fixture
def jump(world):
    def jump(seconds):
        (folder / "next").write_text(str(seconds))
        (folder / "next").replace(folder / "offset")

    (folder := world.root / "clock").mkdir()
    (folder / "sitecustomize.py").write_text(_SHIFTED)
    jump(0)
    world.env["PYTHONPATH"] = str(folder)
    return jump


@pytest.mark.parametrize("by", [DAY, -DAY])
def test_a_working_agent_is_left_alone(world, launch, jump, by):
    parked = launch(*SOLVE).until_parked()
    job = launch(gate(world.root / "go"), *SOLVE).until_doing("Bash: until")
    pid = job["pid"]
    jump(by)
    parked.let_polls_pass()
    world.kill_daemon()
    world.start_daemon()
    assert (parked.let_polls_pass()["state"], job["state"], job["pid"]) == ("parked", "running", pid)
    (world.root / "go").touch()
    job.until_parked().pr.merge()
    assert round((job.until("done")["changed_at"] - time.time()) / DAY) * DAY == by
    assert not {"idle", "stuck"} & set(job.states())
    assert (len(job.received()), world.call("daemon.health")["problems"]) == (1, [])
    assert world.call("fleet.usage")["total"]["usd"] == pytest.approx(job["cost_usd"] + parked["cost_usd"])


@pytest.mark.parametrize("by", [DAY, -DAY])
def test_a_back_off_is_not_stretched(world, launch, jump, by):
    world.configure(retry_after="10m")
    job = launch(SOLVE[0], crash(1), *SOLVE[1:])
    job.until("parked", "crashed")
    jump(by)
    job.until_parked()


@pytest.mark.parametrize("by", [DAY, -DAY])
def test_the_wait_for_a_limit_is_not_stretched(world, launch, jump, by):
    job = launch(usage_limit(int(time.time()) + 3600, until=world.root / "reset"), *SOLVE)
    job.until("parked", "limit")
    (world.root / "reset").touch()
    jump(by)
    job.until_parked()
    assert [event["topic"] for event in world.events(kind="notice")] == ["limit", "resumed"]
