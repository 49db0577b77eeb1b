"""A full disk is named, fails no agent and loses nothing that was acknowledged."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("log", "daemon"), [("growing", "kept"), ("reused", "kept"), ("growing", "restarted")]
)
def test_work_goes_on_once_there_is_room(request, log, daemon):
    scenario = [sys.executable, "-m", "tests.chaos.full_disk", log, daemon]
    subprocess.run(
        ["unshare", "--map-root-user", "--mount", *scenario], cwd=request.config.rootpath, check=True
    )
