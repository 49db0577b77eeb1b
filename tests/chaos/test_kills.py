"""A short storm, and a moment that it seldom hits. `python -m tests.chaos` runs a long one."""

from tests.chaos import audit
from tests.chaos.storm import Storm
from tests.daemon.jobs import SOLVE
from tests.world.script import drip

_DIE_AFTER_SPAWN = """\
import os, subprocess
def spawn(self, args, *rest, real=subprocess.Popen.__init__, **options):
    real(self, args, *rest, **options)
    if "run-1" in str(args):
        os._exit(9)
subprocess.Popen.__init__ = spawn
"""


def test_nothing_is_lost_or_doubled(world):
    storm = Storm(world, seed=1)
    storm.run(agents=5, kills=10)
    assert {claim: faults for claim, faults in audit.findings(storm) if faults} == {}


def test_a_run_whose_pid_was_never_stored_is_given_no_message(world, launch):
    world.configure(max_agents=0)
    job = launch(drip(20, 0.05), *SOLVE)
    world.kill_daemon()
    (world.root / "sitecustomize.py").write_text(_DIE_AFTER_SPAWN)
    world.start_daemon(env={"PYTHONPATH": str(world.root)})
    world.configure(max_agents=1)
    world.until(lambda: not world.daemon_pid(), "the daemon to die")
    job.until_parked()
    assert job.output("text") == [*(f"line {n}" for n in range(20)), "ready"]
    assert len(job.received()) == 1
