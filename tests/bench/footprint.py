"""The daemon's memory, and its processor time when all is quiet. The fake GitHub needs no TLS."""

import ctypes
import subprocess
import sys
import time

import psutil

from tests.bench import rig
from tests.bench.figure import Figure

FLOOR = "an idle Python with the same libraries and an HTTP client"
_LIBRARIES = "anyio, asyncio, filelock, httpx2, inotify_simple, msgspec, platformdirs, psutil, sqlite3"


def idle_python(world):
    argv = [sys.executable, "-c", f"import sys, {_LIBRARIES}; httpx2.AsyncClient(); sys.stdin.read()"]
    return subprocess.Popen(argv, env=world.env, stdin=subprocess.PIPE)


def figures(world):
    with idle_python(world) as python:
        rig.start_fleet(world, world.github.repo())
        pids = (world.daemon_pid(), python.pid)
        # The first poll is still part of starting.
        calls = len(world.github.calls)
        world.until(lambda: world.github.calls[calls:], "the daemon to poll GitHub")
        time.sleep(1)
        before = [_cpu_seconds(pid) for pid in pids]
        time.sleep(60)
        used = [_cpu_seconds(pid) - earlier for pid, earlier in zip(pids, before, strict=True)]
        sizes = [psutil.Process(pid).memory_info().rss for pid in pids]
    assert [agent["state"] for agent in world.call("agent.list")] == ["running"] * rig.FLEET
    yield Figure(f"Daemon's RSS, {rig.FLEET} agents", *sizes, FLOOR, "MB", limit=40e6)
    yield Figure("… its CPU time in a quiet minute", *used, "the same", "s", limit=0.05)


def _cpu_seconds(pid):
    """psutil counts in hundredths, which is too coarse here."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)
