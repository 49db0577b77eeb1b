"""A rig for each of the two agent programs."""

import pytest

from tests.drivers.rig import Rig
from tests.world.script import SCRIPTED_AGENT
from tests.world.tools import claude_binary


@pytest.fixture(params=["real", "scripted"])
def rig(request, tmp_path):
    with Rig(tmp_path, [claude_binary()] if request.param == "real" else SCRIPTED_AGENT) as rig:
        yield rig
