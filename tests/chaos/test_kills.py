"""A short storm. `python -m tests.chaos` runs a long one."""

from tests.chaos import audit
from tests.chaos.storm import Storm


def test_nothing_is_lost_or_doubled(world):
    storm = Storm(world, seed=1)
    storm.run(agents=5, kills=10)
    assert {claim: faults for claim, faults in audit.findings(storm) if faults} == {}
