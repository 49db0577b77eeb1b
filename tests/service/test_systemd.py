"""Runs `under_systemd.py` where a real systemd can start."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_under_a_real_systemd():
    pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--timeout", "100"]
    done = subprocess.run([HERE / "with-systemd", *pytest, HERE / "under_systemd.py"], capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
