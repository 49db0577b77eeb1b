"""Finds and ends the processes of one world."""

import os
from contextlib import suppress
from pathlib import Path

import psutil


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def inside(root):
    """The live processes whose HOME or working directory is under `root`."""
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            home = process.environ().get("HOME", "")
            # A person's own shell may be looking around in the directory; it is not the world's to end.
            if pid == os.getpid() or home == os.environ.get("HOME"):
                continue
            if any(Path(place).is_relative_to(root) for place in (home, process.cwd())) and alive(process):
                found.append(process)
    return found


def kill(processes):
    """psutil checks each start time, so a reused pid is never hit."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
