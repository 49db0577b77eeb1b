"""The steps that only the scripted agent has, and its log."""

from fleetd.core.signals import Said, TurnEnded, Unparsed
from tests.drivers.rig import Rig, only
from tests.world.script import SCRIPTED_AGENT, crash, drip, flood, raw, received, say


def test_it_floods_prints_raw_bytes_crashes_and_carries_on(tmp_path):
    with Rig(tmp_path, SCRIPTED_AGENT) as rig:
        rig.script(noise=[flood(2500), drip(2, 0.01), raw(b"\xffx", 3), crash(7), say("back")])
        first = rig.start()
        first.send("noise")
        seen = first.until(Unparsed("\ufffdx" * 3))
        assert only(Said, seen) == [Said(f"line {n}") for n in [*range(2500), 0, 1]]
        assert first.process.wait(30) == 7
        second = rig.start(resume=True)
        second.send("go on")
        assert second.until(TurnEnded)[-1] == TurnEnded("back")
        log = [(entry["text"], entry["pid"]) for entry in received(rig.home)]
        assert log == [("noise", first.process.pid), ("go on", second.process.pid)]
