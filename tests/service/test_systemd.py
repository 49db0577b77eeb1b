"""Runs `under_systemd.py` where a real systemd can start."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="a private systemd needs Linux and root"
)
def test_under_a_real_systemd():
    inner = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--timeout", "100"]
    done = subprocess.run([HERE / "with-systemd", *inner, HERE / "under_systemd.py"], capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
