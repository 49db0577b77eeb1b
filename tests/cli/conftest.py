"""The fixture of the CLI's tests."""

from contextlib import closing

import pytest

from tests.cli.rig import Fleet


@pytest.fixture
def fleet(world):
    with closing(Fleet(world)) as fleet:
        yield fleet
