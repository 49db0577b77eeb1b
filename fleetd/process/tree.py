"""Know a process by more than its pid, and end everything that it started."""

import os
import signal
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import anyio
import psutil

from fleetd.protocol.errors import FleetError

GRACE = 5.0


def start_time(pid: int) -> float | None:
    """None if there is no such process, or only its corpse."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # Linux counts from boot, and psutil adds a boot time that moves whenever the clock is set.
        return round(process.create_time() - (psutil.boot_time() if sys.platform == "linux" else 0), 2)
    except psutil.Error:
        return None


def _find(variable: str, value: str, only: Callable[[str], bool]) -> list[psutil.Process]:
    """Processes that carry the marker, and their descendants, which may have dropped it."""
    children, parents, found = defaultdict(list), {}, []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid == os.getpid() or not (parent := process.ppid()):
                continue
            children[parent].append(process)
            parents[pid] = parent
            if process.environ().get(variable) == value and only(process.name()):
                found.append(process)
    for process in found:
        found.extend(children.pop(process.pid, ()))
    return [process for process in _parents_first(found, parents) if _lives(process)]


def _parents_first(processes: list[psutil.Process], parents: dict[int, int]) -> list[psutil.Process]:
    """An agent whose tool is ended before it would go on to its next step."""

    def depth(process: psutil.Process) -> int:
        pid, steps = process.pid, 0
        while pid in parents and steps < len(parents):
            pid, steps = parents[pid], steps + 1
        return steps

    return sorted(set(processes), key=depth)


def _lives(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


async def end_marked(variable: str, value: str, only: Callable[[str], bool] = lambda name: True) -> None:
    """End every process whose environment has this marker. `only` narrows that by program name.

    A process group would not do: agents start their tools in OS sessions of their own.
    """
    left: list[psutil.Process] = []
    for sign in (signal.SIGTERM, *[signal.SIGKILL] * 5):
        left += await anyio.to_thread.run_sync(_find, variable, value, only)
        if not left:
            return
        for process in left:
            with suppress(psutil.Error):
                process.send_signal(sign)
        with anyio.move_on_after(GRACE):
            pause = 0.002
            while left := [process for process in left if _lives(process)]:
                await anyio.sleep(pause := min(pause * 1.5, 0.05))
    raise FleetError(f"cannot end the processes {sorted({process.pid for process in left})}")
